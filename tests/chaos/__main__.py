"""Four workers under seeded random faults, and then a check of the database.

The seed fixes the faults and their order. What each one interrupts is up to the machine.
"""

import argparse
import json
import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.bench.harness import django_on
from tests.support.postgres import Server
from tests.support.workers import ROOT

# The fence itself, and the ending of a stale holder's transaction, which would mask its absence.
FENCES = {
    "store/fence.py": ("CASE WHEN leased_until IS NOT NULL THEN token END = job_token", "true"),
    "db/stale_transactions.py": ("SELECT pg_terminate_backend(pid) FROM", "SELECT true FROM"),
}
SETTINGS = {"LEASEJOBS": {"CELERY_APP": "tests.testapp.celery_chaos.app"}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--short", action="store_true", help="6,000 jobs, 200 workflows, 30 faults")
    parser.add_argument("--workflows", type=int, metavar="N", help="in place of 10,000 or 200")
    parser.add_argument(
        "--without-fence",
        action="store_true",
        help="run a scratch copy that lacks the fence, and succeed only if duplicates are found",
    )
    options = parser.parse_args()
    jobs, faults = (6000, 30) if options.short else (100_000, 200)
    if (workflows := options.workflows) is None:
        workflows = 200 if options.short else 10_000
    os.environ["LEASEJOBS_TEST_SETTINGS"] = json.dumps(SETTINGS)
    with (
        Server(synchronous_commit="on", max_connections=200) as server,
        django_on(server.url),
        tempfile.TemporaryDirectory() as directory,
    ):
        env = without_fence(Path(directory)) if options.without_fence else {}
        chance = random.Random(options.seed)
        problems = run(server, Path(directory), env, chance, jobs, faults, workflows)
    for problem, count in problems.items():
        print(f"{problem}: {count}")
    if options.without_fence:
        return 0 if problems["effects that happened twice"] else 1
    return 1 if any(problems.values()) else 0


def run(server, directory, env, chance, jobs, faults, workflows):
    from . import options, workload
    from .canvas import Canvases
    from .faults import Fleet
    from .workflows import Orders

    began = time.monotonic()
    expected = workload.load(jobs)
    options.load()
    orders = Orders(workflows)
    canvases = Canvases()
    with Fleet(server, directory, env, chance) as fleet:
        inflicted = Counter()
        while inflicted.total() < faults:
            # Jobs are released in step with the faults, so that every fault finds some running.
            workload.release((inflicted.total() + 1) / faults)
            options.add_some()
            orders.add_up_to((inflicted.total() + 1) / faults)
            canvases.add_some()
            inflicted[fleet.inflict()] += 1
        fleet.heal()
        orders.settle()
        workload.wait_for_the_end()
        canvases.finish()
        print(
            f"{len(expected):,} jobs in {time.monotonic() - began:.0f} s, under {dict(inflicted)}"
        )
        print(f"attempts that were lost: {workload.losses()}")
        print(workload.hardest_hit())
        print(orders.summary())
        print(canvases.summary())
        problems = workload.check(expected) | options.check() | orders.check()
        problems |= canvases.check()
        return problems | {"workers that ended by themselves": fleet.quitters}


def without_fence(directory):
    shutil.copytree(ROOT / "django_leasejobs", directory / "django_leasejobs")
    for name, (fence, gap) in FENCES.items():
        module = directory / "django_leasejobs" / name
        source = module.read_text()
        assert fence in source, f"{name} no longer says {fence}"
        module.write_text(source.replace(fence, gap))
    return {"PYTHONSAFEPATH": "1", "PYTHONPATH": f"{directory}:{ROOT}"}


if __name__ == "__main__":
    sys.exit(main())
