"""A worker and an enqueuer on each application host."""

import sys
from collections import defaultdict

from django.conf import settings
from django.db import connection

from tests.support.waiting import wait_for
from tests.support.workers import READY, environment

from .network import APPS
from .patroni import PATIENCE

# The options that the manual gives to web processes. A worker is left to its own defaults.
WEB_OPTIONS = {
    "connect_timeout": 2,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}


class Fleet:
    def __init__(self, network, lease):
        self._network = network
        flags = [f"--lease={lease}", "--concurrency=6", "--async-concurrency=50"]
        runjobs = ["-m", "django", "runjobs", *flags]
        self._workers = [self._start(host, "worker", runjobs) for host in APPS]
        web = {"OPTIONS": connection.settings_dict["OPTIONS"] | WEB_OPTIONS}
        enqueue = ["-m", "tests.cluster.enqueuer"]
        self._enqueuers = [self._start(host, "enqueuer", enqueue, web) for host in APPS]

    def _start(self, host, name, arguments, database=None):
        apps = {"INSTALLED_APPS": settings.INSTALLED_APPS}
        env = environment(settings=apps, env={"CLUSTER_HOST": host}, database=database)
        return self._network.start(host, name, [sys.executable, *arguments], env)

    def wait_until_ready(self):
        for host in APPS:
            log = self._network.log(host, "worker")
            wait_for(lambda log=log: READY in log.read_text(), PATIENCE, what=log.read_text)

    def stop_enqueuing(self):
        """Return the labels of the jobs, by what their enqueuer was told."""
        (self._network.directory / "stop-enqueuing").touch()
        labels = defaultdict(set)
        for host, enqueuer in zip(APPS, self._enqueuers, strict=True):
            log = self._network.log(host, "enqueuer")
            assert enqueuer.wait(PATIENCE) == 0, log.read_text()
            for line in log.read_text().splitlines():
                answer, _, label = line.partition(" ")
                labels[answer].add(label)
        return labels

    def quitters(self):
        return sum(worker.poll() is not None for worker in self._workers)
