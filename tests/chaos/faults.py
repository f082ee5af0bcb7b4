"""The workers, and what is done to them."""

import signal
import time
from contextlib import ExitStack, suppress

import psutil
from django.conf import settings
from django.db import connection

from tests.store.helpers import sql
from tests.support.proxy import Proxy
from tests.support.workers import READY, Workers

LEASE = 2
FLAGS = (f"--lease={LEASE}", "--grace=1", "--concurrency=4")
# The workers' own role, since no limit on connections holds for a superuser.
ROLE = "chaos_worker"
# One for each coordinator and each listener, and a few for all the threads.
SCARCE_CONNECTIONS = 12


class Fleet:
    def __init__(self, server, directory, env, chance):
        self.quitters = 0
        self._server, self._env, self._chance = server, env, chance
        self._workers, self._stack = Workers(directory), ExitStack()
        sql(f"CREATE ROLE {ROLE} LOGIN; GRANT pg_read_all_data, pg_write_all_data TO {ROLE}")
        address = server.database["HOST"], server.database["PORT"]
        self._proxies = [self._stack.enter_context(Proxy(*address)) for _ in range(4)]
        self._serving = [self._start(place) for place in range(4)]
        # For each fault that lasts: when it ends, and how. The key is a place, or "connections".
        self._lasting = {}
        self._deck = []

    def __enter__(self):
        for worker in self._serving:
            worker.wait_for_output(READY)
        return self

    def __exit__(self, *exception):
        for worker in self._workers.started:
            worker.kill()
        self._stack.close()

    def _start(self, place):
        database = self._proxies[place].database | {"USER": ROLE}
        given = {
            "env": self._env,
            "database": database,
            "settings": {"LEASEJOBS": settings.LEASEJOBS},
        }
        return self._workers.start(*FLAGS, wait=False, **given)

    def inflict(self):
        """Wait a while, do one bad thing, and return its name."""
        if not self._deck:  # Dealt, not drawn, so that a short run has every kind too.
            self._deck = [self.sigkill, self.sigterm, self.kill_runner, self.cut_connections] * 2
            self._deck += [self.sigstop] * 3 + [self.crash_postgres]
            self._deck += [self.partition] * 2 + [self.scarce_connections]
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
            self._serving[place] = self._start(place)
        for key, (at, end) in list(self._lasting.items()):
            if at <= time.monotonic():
                del self._lasting[key]
                end()
        return place not in self._lasting and READY in worker.output and bool(worker.runner_pids())

    def _lasts(self, key, end):
        self._lasting[key] = time.monotonic() + LEASE + 2, end

    def heal(self):
        for at, end in self._lasting.values():
            time.sleep(max(0, at - time.monotonic()))
            end()
        self.quitters += sum(worker.returncode is not None for worker in self._serving)

    def sigkill(self, place):
        self._serving[place].signal(signal.SIGKILL)
        self._serving[place] = self._start(place)

    def sigterm(self, place):
        self._serving[place].signal(signal.SIGTERM)
        self._serving[place] = self._start(place)

    def sigstop(self, place):
        self._serving[place].freeze()
        self._lasts(place, self._serving[place].thaw)

    def partition(self, place):
        proxy = self._proxies[place]

        def end():
            proxy.restore()
            proxy.cut()  # As both ends would find out, once packets arrive again.

        proxy.swallow(new=True)
        self._lasts(place, end)

    def scarce_connections(self, place):
        sql(f"ALTER ROLE {ROLE} CONNECTION LIMIT {SCARCE_CONNECTIONS}")
        self._proxies[place].cut()  # The limit holds only for new connections.
        self._lasts("connections", lambda: sql(f"ALTER ROLE {ROLE} CONNECTION LIMIT -1"))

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
