"""The workers, and what is done to them."""

import signal
import time
from contextlib import suppress

import psutil
from django.db import connection

from tests.store.helpers import sql
from tests.support.workers import READY, Workers

LEASE = 2
FLAGS = (f"--lease={LEASE}", "--grace=1", "--concurrency=4")


class Fleet:
    def __init__(self, server, directory, env, chance):
        self.quitters = 0
        self._server, self._env, self._chance = server, env, chance
        self._workers = Workers(directory)
        self._serving = [self._start() for _ in range(4)]
        self._thaw_at = {}
        self._deck = []

    def __enter__(self):
        for worker in self._serving:
            worker.wait_for_output(READY)
        return self

    def __exit__(self, *exception):
        for worker in self._workers.started:
            worker.kill()

    def _start(self):
        return self._workers.start(*FLAGS, wait=False, env=self._env)

    def inflict(self):
        """Wait a while, do one bad thing, and return its name."""
        if not self._deck:  # Dealt, not drawn, so that a short run has every kind too.
            self._deck = [self.sigkill, self.sigterm, self.kill_runner, self.cut_connections] * 2
            self._deck += [self.sigstop] * 3 + [self.crash_postgres]
            self._chance.shuffle(self._deck)
        fault, order = self._deck.pop(), self._chance.sample(range(4), 4)
        time.sleep(self._chance.uniform(0.5, 1.5))
        while not (targets := [place for place in order if self._is_at_work(place)]):
            time.sleep(0.1)
        fault(targets[0])
        return fault.__name__

    def _is_at_work(self, place):
        worker = self._serving[place]
        if worker.returncode is not None:
            self.quitters += 1
            print(worker.output[-3000:])
            self._serving[place] = self._start()
        if worker in self._thaw_at and self._thaw_at[worker] <= time.monotonic():
            del self._thaw_at[worker]
            worker.thaw()
        return worker not in self._thaw_at and READY in worker.output and bool(worker.runner_pids())

    def heal(self):
        for worker, at in self._thaw_at.items():
            time.sleep(max(0, at - time.monotonic()))
            worker.thaw()
        self.quitters += sum(worker.returncode is not None for worker in self._serving)

    def sigkill(self, place):
        self._serving[place].signal(signal.SIGKILL)
        self._serving[place] = self._start()

    def sigterm(self, place):
        self._serving[place].signal(signal.SIGTERM)
        self._serving[place] = self._start()

    def sigstop(self, place):
        self._serving[place].freeze()
        self._thaw_at[self._serving[place]] = time.monotonic() + LEASE + 2

    def kill_runner(self, place):
        for pid in self._serving[place].runner_pids()[:1]:
            with suppress(psutil.NoSuchProcess):
                psutil.Process(pid).kill()

    def cut_connections(self, place):
        sql(
            """WITH some_of_them AS MATERIALIZED (
                   SELECT pid FROM pg_stat_activity
                   WHERE datname = current_database() AND pid <> pg_backend_pid() AND pid %% 4 = %s)
               SELECT pg_terminate_backend(pid) FROM some_of_them""",
            [place],
        )

    def crash_postgres(self, place):
        connection.close()
        self._server.crash()
        self._server.start()
