"""The run itself: build the cluster, inflict each fault under load, and check."""

import os
import time

import django
from django.core.management import call_command

from .network import Network
from .patroni import URL, Patroni


def run(directory, options):
    began = time.monotonic()
    network = Network(directory)
    patroni = Patroni(network, synchronous=not options.asynchronous)
    _set_django_up(directory)
    # These need Django.
    from tests.chaos import workload

    from . import checks
    from .rounds import Rounds

    rounds = Rounds(network, patroni, options.lease, len(options.fault))
    print(f"The cluster is up after {time.monotonic() - began:.0f} s.")
    for fault in options.fault:
        print(f"{fault}: {rounds.inflict(fault)}")
    enqueued = rounds.finish()
    answers = {answer: len(enqueued[answer]) for answer in ("committed", "rolled-back", "unknown")}
    print(f"{len(rounds.loaded):,} jobs of the chaos workload, and from the enqueuers {answers}")
    print(f"attempts that were lost: {workload.losses()}")
    print(workload.hardest_hit())
    print(rounds.orders.summary())
    problems = checks.check(rounds.loaded, enqueued) | rounds.problems()
    noticed = checks.do_each_harm(rounds.loaded, enqueued)
    for problem, was_noticed in noticed.items():
        print(f"done on purpose, and {'noticed' if was_noticed else 'MISSED'}: {problem}")
    print(f"The run took {time.monotonic() - began:.0f} s.")
    return problems | {"checks that cannot fail": [*noticed.values()].count(False)}


def _set_django_up(directory):
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    os.environ["CLUSTER_DIRECTORY"] = str(directory)
    os.environ["LEASEJOBS_TEST_POSTGRES"] = URL
    from tests import settings

    settings.INSTALLED_APPS.append("tests.cluster")
    django.setup()
    call_command("migrate", run_syncdb=True, verbosity=0)
