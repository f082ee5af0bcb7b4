"""The coordinator's loop: renew, write outcomes, do chores, claim, wait."""

import gc
import math
import time
from contextlib import ExitStack, closing
from functools import partial

from django_leasejobs.core import logs
from django_leasejobs.db.watchdog import Watchdog
from django_leasejobs.store import notify, workers
from django_leasejobs.store.claim import ClaimingWorker
from django_leasejobs.store.refusals import RefusedJobs
from django_leasejobs.worker.chores.base import ChoreContext
from django_leasejobs.worker.chores.scheduler import ChoreScheduler
from django_leasejobs.worker.config import WorkerConfig
from django_leasejobs.worker.connection import Connection
from django_leasejobs.worker.leases.held_leases import RETRY_LOCKED, HeldLeases
from django_leasejobs.worker.leases.success_writer import SuccessWriter
from django_leasejobs.worker.pool.prefetch import write_delay

from . import identity
from .intake import Intake
from .listener import Listener
from .notifications import Notifications
from .parts import Parts
from .relay import Relay
from .stopping import Stopping

# A runner's forked child can keep its pipe open, so we also look for dead runners this often.
_LONGEST_WAIT = 0.5


class RunnersCannotStart(Exception):
    pass


class Coordinator:
    def __init__(self, config: WorkerConfig, parts: Parts) -> None:
        self.config, self._parts = config, parts
        self.ticked_at = time.monotonic()
        self._info = identity.worker_info(config)
        self._worker = ClaimingWorker(self._info.name, config.lease, refused=RefusedJobs())
        self._notifications = Notifications(parts.wake)
        self._chores = ChoreScheduler()
        self._renew_at = 0.0
        self._stopping = Stopping()
        self._ready = self._marked_stopping = False

    def run(self) -> None:
        """Work until stopped, or with --burst until nothing is due or running."""
        with ExitStack() as stack:
            self._open(stack)
            while not self._is_over():
                self.ticked_at = time.monotonic()
                self._pool.update()
                self._relay.from_project()
                self._read_notifications()
                self._connection.attempt(self._turn)
                if self._connection.take_refusal() and self._ready:
                    self._parts.connection_refused(self.ticked_at)
                self._relay.from_leases()
                self._wait()
            self._connection.attempt(self._sign_off)
            if self._pool.broken:
                raise RunnersCannotStart("Runners keep dying as they start. Their error is above.")
            if self._project.broken:
                raise RunnersCannotStart("The project process cannot start. Its error is above.")
            logs.logger.info("Worker %s has stopped.", self._info.name)

    def _turn(self) -> None:
        """All of a turn's database work. After an error, the next turn starts it again."""
        self._resume_after_outage()
        self._renew_if_due()
        if self._ready and not self._stopping:
            self._intake.hand_over()
        self._leases.write(between=self._renew_if_due)
        self._relay.from_leases()
        if not self._stopping:
            self._do_chores()
            self._claim()
            if self._leases.set_aside_refused():
                self._chores.wake("find_work")
        elif not self._marked_stopping:
            mark = partial(workers.mark_stopping, self._info.name)
            self._leases.refusals.without_a_job("stop", mark)
            self._marked_stopping = True

    def stop(self) -> None:
        """Begin the grace, or end it if it has begun. Safe from any thread or signal handler."""
        self._stopping.begin(self.config.grace)
        self._parts.wake()

    def stop_now(self) -> None:
        """Stop with no grace. Running jobs go back to their queues at no cost."""
        self._stopping.begin(0)
        self._parts.wake()

    def _open(self, stack: ExitStack) -> None:
        # Claims are short-lived tuples. By default each batch of them would start a collection.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(50_000)
        config, stopping, enter = self.config, self._stopping, stack.enter_context
        stack.callback(self._parts.close)
        self._project = self._parts.open_project()
        # No one waits for a burst to stop, so its last signals may take the whole grace.
        stack.callback(
            self._project.close, lambda: stopping.grace_ends if config.burst and stopping else 0
        )
        identity.log_start(config, self._info.name)
        watchdog = enter(closing(Watchdog(config.db_timeout)))
        success_writer = enter(closing(SuccessWriter(config.db_timeout, watchdog)))
        self._leases = HeldLeases(self._worker, success_writer)
        self._pool = enter(self._parts.open_pool(self._leases))
        self._intake = Intake(config, self._worker, self._pool, self._leases, self._chores)
        self._relay = Relay(self._pool, self._project, self._leases, self._chores, self._intake)
        self._connection = enter(closing(Connection(config, watchdog)))
        self._listener = enter(closing(Listener(config, watchdog, self._notifications.add)))

    def _resume_after_outage(self) -> None:
        if (outage := self._connection.take_outage()) is not None:
            self._renew_at = 0.0
            self._chores.wake("find_work")
            if outage == "silent":  # The other connections are probably dead too, with no error.
                self._pool.reconnect()
            self._listener.reconnect()  # It may be left on an old primary, where nothing is sent.

    def _renew_if_due(self) -> None:
        if (began := time.monotonic()) < self._renew_at:
            return
        complete = self._leases.renew()
        beat = partial(workers.heartbeat, self._info, self.config.lease)
        self._leases.refusals.without_a_job("heartbeat", beat)
        self._renew_at = began + (self.config.lease / 3 if complete else RETRY_LOCKED)

    def _do_chores(self) -> None:
        context = ChoreContext(
            config=self.config,
            leases=self._leases,
            options=self._relay.options,
            listening=self._listener.listening,
            others_back_at=self._connection.others_back_at,
        )
        self._relay.from_chores(context, self._info.name)

    def _claim(self) -> None:
        if self._pool.ready and not self._ready:
            self._parts.connected()
            self._ready = True
            logs.logger.info("Worker %s is ready.", self._info.name)
        if self._stopping or not self._ready:
            return
        if not self._intake.claim() and self.config.burst and self._intake.has_run_dry():
            self.stop()

    def _read_notifications(self) -> None:
        for topic in self._notifications.take():
            if topic == notify.CANCEL:
                self._renew_at = 0.0  # A renewal returns the requests to cancel.
            elif topic == notify.POLL:
                self._chores.wake("find_work")
            else:
                state, _, queue = topic.partition(" ")
                self._intake.jobs_wait_in(state, queue)

    def _wait(self) -> None:
        """Sleep until a runner reports, a notification or a signal comes, or something is due."""
        runners_due = self._pool.update()  # They have gone on working during the turn.
        if self._stopping and self._pool.empty and not self._leases.claims:
            return
        now, capacity = time.monotonic(), self._pool.capacity()
        # While the runners have a backlog, outcomes gather for a moment and are written together.
        backlog = capacity.prefetch and not capacity.jobs and not self._stopping
        work = [
            self._renew_at,
            now + write_delay(capacity.prefetch) if backlog else self._leases.due,
        ]
        if not self._stopping:
            work.append(self._chores.due)
            if self._ready or self._pool.ready:
                work.append(self._intake.due(capacity) if self._ready else now)
        until = min(
            runners_due,
            self._notifications.due,
            max(min(work), self._connection.retry_at),
            now + _LONGEST_WAIT,
            self._stopping.grace_ends if self._stopping.grace_ends > now else math.inf,
        )
        self._parts.wait(until, for_reports=not backlog)

    def _is_over(self) -> bool:
        # If no child can start, the runners' last try is awaited, since they say more about why.
        broken = self._pool.broken or (self._project.broken and self._pool.ready)
        if broken and not self._stopping:
            self.stop()
        return bool(self._stopping) and self._stopping.wind_down(self._pool, self._leases)

    def _sign_off(self) -> None:
        self._leases.write()
        self._relay.from_leases()
        self._leases.refusals.without_a_job("totals", self._leases.totals.write)
        self._leases.refusals.without_a_job("stop", partial(workers.mark_stopped, self._info.name))
