"""One round for each fault: start work, inflict it, wait until work resumes, and mend it."""

import time

from django.db import connection

from django_leasejobs import actions
from django_leasejobs.db import clock
from django_leasejobs.models import Failure, Job, Schedule
from tests.chaos import options, workload
from tests.chaos.workflows import Orders
from tests.store.helpers import sql
from tests.support.waiting import wait_for

from . import jobs
from .faults import FAULTS
from .fleet import Fleet
from .network import APPS
from .patroni import PATIENCE

CHAOS_JOBS = 1000
WORKFLOWS = 100


class Rounds:
    def __init__(self, network, patroni, lease, count):
        self._network, self._patroni, self._lease = network, patroni, lease
        self._count, self._number, self._robbed = count, 0, 0
        sql(jobs.TABLES)
        self.loaded = workload.load(CHAOS_JOBS)
        self._held_back = list(Job.objects.order_by("id").values_list("id", flat=True))
        options.load()
        self.orders = Orders(WORKFLOWS)
        self._fleet = Fleet(network, lease)
        self._fleet.wait_until_ready()
        patroni.wait_until_whole()

    def inflict(self, name):
        """Return a line about how long work stood still."""
        fault, primary = FAULTS[name], self._patroni.wait_until_whole()
        self._number += 1
        gate = f"gate-{self._number}"
        outlasting = self._start_work(gate)
        host = primary if fault.hits_primary else self._host_of_exclusive_job()
        began = clock()
        with fault.inflict(self._network, self._patroni, host):
            if fault.hits_primary:
                report = self._watch_failover(primary, began)
            else:
                report = self._watch_takeover(host, began)
        mended = clock()
        back = self._wait_for_work(mended)
        if fault.hits_primary:
            self._robbed += Failure.objects.filter(job__in=outlasting, kind="expired").count()
        else:
            report += f"; it worked again {_seconds(max(back), mended)} after the cut was mended"
        (jobs.DIRECTORY / gate).touch()
        return report

    def _start_work(self, gate):
        """Have jobs of every kind running. Return the ids of those that outlast the fault."""
        outlasting = [jobs.outlast.enqueue(gate).id for _ in APPS]
        exclusive = [jobs.exclusive.enqueue(gate).id for _ in range(2)]
        leased = Job.objects.filter(pk__in=[*outlasting, *exclusive], state="leased")
        _poll(lambda: leased.count() == len(outlasting) + 1, "the long jobs to start")
        self._wait_for_work(clock())
        options.add_some()
        self.orders.add_up_to(self._number / self._count)
        # Every n-th job, so that each round has every kind. A line's jobs wait for their turn.
        share = self._held_back[self._number - 1 :: self._count]
        actions.run_now(Job.objects.filter(pk__in=share, token=0))
        return outlasting

    def _host_of_exclusive_job(self):
        def running():
            files = jobs.DIRECTORY.glob("exclusive-*")
            return [path for path in files if time.time() - path.stat().st_mtime < 1]

        return _poll(running, "an exclusive job")[0].name.split("-")[1]

    def _watch_failover(self, old, began):
        connection.close()
        new = self._patroni.wait_for_primary(but=old)
        with self._patroni.connect(new) as admin:
            # This process starts when a server begins to take writes.
            query = "SELECT backend_start FROM pg_stat_activity WHERE backend_type = 'walwriter'"
            [promoted] = _poll(lambda: admin.execute(query).fetchone(), "the promotion")
            # No commit returns until the new primary has a synchronous standby of its own.
            admin.execute("SELECT pg_logical_emit_message(true, 'probe', '')")
            [committed] = admin.execute("SELECT now()").fetchone()
        back = self._wait_for_work(promoted)
        return (
            f"{new} took over from {old} after {_seconds(promoted, began)} "
            f"and could commit after {_seconds(committed, began)}; work resumed after "
            f"{_seconds(min(back), began)}, and on every host after {_seconds(max(back), began)}"
        )

    def _watch_takeover(self, host, began):
        def elsewhere():
            files = jobs.DIRECTORY.glob("exclusive-*")
            others = [path for path in files if host not in path.name]
            return any(path.stat().st_mtime > began.timestamp() + 1 for path in others)

        _poll(elsewhere, "another host to run an exclusive job")
        report = f"another host ran {host}'s exclusive work after {_seconds(clock(), began)}"
        time.sleep(self._lease / 2)  # Long enough for both to run, if the cut host does not stop.
        return report

    def _wait_for_work(self, since):
        """Wait until each host has committed a job's effect. Return when each did so first."""

        def firsts():
            rows = sql("SELECT min(at) FROM worked WHERE at > %s GROUP BY host", [since])
            return len(rows) == len(APPS) and [at for (at,) in rows]

        return _poll(firsts, "every host to work")

    def finish(self):
        """Let all jobs end. Return the enqueuers' labels, by what each was told of its commit."""
        enqueued = self._fleet.stop_enqueuing()
        actions.pause_schedule(Schedule.objects.get(name="tick"))
        workload.release(1)
        self.orders.settle()
        workload.wait_for_the_end()
        return enqueued

    def problems(self):
        return {
            "leases that a failover took from a living worker": self._robbed,
            "workers that ended by themselves": self._fleet.quitters(),
            **self.orders.check(),
        }


def _poll(predicate, what):
    return wait_for(lambda: predicate() or time.sleep(0.1), PATIENCE, what=what)


def _seconds(later, earlier):
    return f"{(later - earlier).total_seconds():.1f} s"
