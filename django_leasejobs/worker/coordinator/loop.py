"""The coordinator's loop. It alone passes data between the parts of a worker."""

import gc
import math
import time
from collections import ChainMap
from contextlib import ExitStack, closing
from functools import partial

from django_leasejobs.core import logs
from django_leasejobs.core.options import Options
from django_leasejobs.db.watchdog import Watchdog
from django_leasejobs.execution.claim_policy import SOURCES, ClaimPolicy
from django_leasejobs.store import notify, poll, workers
from django_leasejobs.store.claim import ClaimingWorker
from django_leasejobs.store.refusals import RefusedJobs
from django_leasejobs.values.durations import describe
from django_leasejobs.worker import protocol
from django_leasejobs.worker.chores.base import ChoreContext, ChoreResult
from django_leasejobs.worker.chores.scheduler import ChoreScheduler
from django_leasejobs.worker.config import WorkerConfig
from django_leasejobs.worker.connection import Connection
from django_leasejobs.worker.leases.held_leases import RETRY_LOCKED, HeldLeases
from django_leasejobs.worker.leases.success_writer import SuccessWriter
from django_leasejobs.worker.pool.prefetch import write_delay

from . import identity
from .listener import Listener
from .notifications import Notifications
from .parts import Parts

# A runner's forked child can keep its pipe open, so we also look for dead runners this often.
_LONGEST_WAIT = 0.5
# How long after the grace a worker goes on trying to write its outcomes.
_WRITE_AFTER_GRACE = 3.0


class RunnersCannotStart(Exception):
    pass


class Coordinator:
    def __init__(self, config: WorkerConfig, parts: Parts) -> None:
        self.config, self._parts = config, parts
        self.ticked_at = time.monotonic()
        self._info = identity.worker_info(config)
        self._worker = ClaimingWorker(self._info.name, config.lease, refused=RefusedJobs())
        self._notifications = Notifications(parts.wake)
        # The options of handlers that no runner has listed, and the names that we have asked about.
        self._described: dict[str, Options] = {}
        self._describing: set[str] = set()
        self._chores = ChoreScheduler()
        self._renew_at = 0.0
        self._grace_ends = math.inf
        self._ready = self._said_stopping = self._marked_stopping = False
        self._empty_polls = 0

    def run(self) -> None:
        """Work until stopped, or with --burst until nothing is due or running."""
        with ExitStack() as stack:
            self._open(stack)
            while not self._is_over():
                self.ticked_at = time.monotonic()
                self._pool.update()
                self._read_answers()
                self._read_notifications()
                self._connection.attempt(self._turn)
                if self._connection.take_refusal() and self._ready:
                    self._parts.connection_refused(self.ticked_at)
                self._pass_on_news()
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
        self._leases.write(between=self._renew_if_due)
        self._pass_on_news()
        if not self.stopping:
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
        self._grace_ends = time.monotonic() + (0 if self.stopping else self.config.grace)
        self._parts.wake()

    def stop_now(self) -> None:
        """Stop with no grace. Running jobs go back to their queues at no cost."""
        self._grace_ends = time.monotonic()
        self._parts.wake()

    @property
    def stopping(self) -> bool:
        return self._grace_ends < math.inf

    def _open(self, stack: ExitStack) -> None:
        # Claims are short-lived tuples. By default each batch of them would start a collection.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(50_000)
        config, enter = self.config, stack.enter_context
        stack.callback(self._parts.close)
        self._project = self._parts.open_project()
        # No one waits for a burst to stop, so its last signals may take the whole grace.
        stack.callback(
            self._project.close, lambda: self._grace_ends if config.burst and self.stopping else 0
        )
        identity.log_start(config, self._info.name)
        watchdog = enter(closing(Watchdog(config.db_timeout)))
        success_writer = enter(closing(SuccessWriter(config.db_timeout, watchdog)))
        self._leases = HeldLeases(self._worker, success_writer)
        self._pool = enter(self._parts.open_pool(self._leases))
        self._claim_policy = ClaimPolicy(self._worker, self._pool.options.get)
        self._connection = enter(closing(Connection(config, watchdog)))
        self._listener = enter(closing(Listener(config, watchdog, self._notifications.add)))

    def _resume_after_outage(self) -> None:
        if (outage := self._connection.take_outage()) is not None:
            self._renew_at = 0.0
            self._chores.wake("find_work")
            if outage == "silent":  # The other connections are probably dead too, with no error.
                self._pool.reconnect()
                self._listener.reconnect()

    def _renew_if_due(self) -> None:
        if (began := time.monotonic()) < self._renew_at:
            return
        complete = self._leases.renew()
        beat = partial(workers.heartbeat, self._info, self.config.lease)
        self._leases.refusals.without_a_job("heartbeat", beat)
        self._renew_at = began + (self.config.lease / 3 if complete else RETRY_LOCKED)

    def _pass_on_news(self) -> None:
        news = self._leases.take_news()
        for lease, reason in news.to_stop.items():
            self._pool.stop_job(lease, reason)
        for lease, refusal in news.checkpointed.items():
            self._pool.confirm_checkpoint(lease, refusal)
        for state, queue, limit_key in news.claimable:
            self._jobs_wait_in(state, queue, limit_key)
        for claim, options, outcome, error in news.failures:
            failure = protocol.pack_outcome(outcome), type(error).__name__, str(error)
            self._project.report(
                protocol.INTERRUPTED, tuple(claim), *failure, protocol.pack_options(options)
            )
        for name, claim, details in news.signals:
            self._project.report(protocol.SIGNAL, name, tuple(claim), details)

    def _read_answers(self) -> None:
        """Take in what the project process has sent."""
        for answer in self._project.update():
            match answer:
                case (protocol.CHORE_DONE, name, again_in, wake, error):
                    self._chores.finished(
                        name, ChoreResult(again_in=again_in, wake=wake, error=error)
                    )
                case (protocol.RETRY_DELAY, lease, seconds):
                    self._leases.change_retry_delay(lease, seconds)
                case (protocol.OPTIONS, name, packed):
                    self._described[name] = protocol.unpack_options(packed)
                case (protocol.GONE,):
                    self._chores.take_back()
                    self._describing.clear()

    def _do_chores(self) -> None:
        context = ChoreContext(
            config=self.config,
            leases=self._leases,
            options=ChainMap(self._pool.options, self._described),
            listening=self._listener.listening,
            others_back_at=self._connection.others_back_at,
        )
        for result in self._chores.run_due(context):
            for kind, queue in result.waiting:
                self._jobs_wait_in(kind, queue)
            for name in set(result.describe) - self._describing:
                self._describing.add(name)
                self._project.send(protocol.DESCRIBE, name)
        for name in self._chores.hand_out():
            self._project.send(protocol.CHORE, name, self._info.name)

    def _claim(self) -> None:
        if self._pool.ready and not self._ready:
            self._parts.connected()
            self._ready = True
            logs.logger.info("Worker %s is ready.", self._info.name)
        if self.stopping or not self._ready:
            return
        if unknown := self._worker.unknown_names:  # A newer runner may know them.
            unknown -= self._pool.options.keys() & unknown
        valid_until = time.monotonic() + self.config.lease
        claims = self._claim_policy.claim(self._pool.capacity())
        for kind, queue in set(self._claim_policy.take_places()):
            self._jobs_wait_in(kind, queue)
        if not claims:
            if self.config.burst:
                self._stop_if_idle()
            return
        self._empty_polls = 0
        self._leases.add(claims, valid_until)
        for claim in self._pool.distribute(claims, valid_until):
            self._leases.release_unstarted(claim)
            self._claim_policy.rewind(claim.queue)

    def _stop_if_idle(self) -> None:
        """End a burst once nothing is due, and no worker runs a job in our queues."""
        refused = self._leases.refusals.jobs
        busy = self._leases.claims or refused.new or self._claim_policy.due() < math.inf
        if (
            busy
            or self._pool.running
            or self._chores.handed_out
            or self._chores.due <= time.monotonic()
        ):
            return
        if any(map(self.config.serves, poll.running_queues(refused.skipped()))):
            self._empty_polls = 0
        elif self._empty_polls < 2:  # The chores that the first poll wakes may create jobs.
            self._empty_polls += 1
            self._chores.wake("find_work")
        else:
            self.stop()

    def _jobs_wait_in(self, kind: str, queue: str, limit_key: str | None = None) -> None:
        if kind == "scheduled":
            self._chores.wake("promote_jobs")
        elif kind == "line":  # A line may cross queues, so every worker advances them all.
            self._claim_policy.wake(kind, "", limit_key)
        elif kind in SOURCES and self.config.serves(queue):
            self._claim_policy.wake(kind, queue, limit_key)

    def _read_notifications(self) -> None:
        for topic in self._notifications.take():
            if topic == notify.CANCEL:
                self._renew_at = 0.0  # A renewal returns the requests to cancel.
            elif topic == notify.POLL:
                self._chores.wake("find_work")
            else:
                state, _, queue = topic.partition(" ")
                self._jobs_wait_in(state, queue)

    def _wait(self) -> None:
        """Sleep until a runner reports, a notification or a signal comes, or something is due."""
        runners_due = self._pool.update()  # They have gone on working during the turn.
        if self.stopping and self._pool.empty and not self._leases.claims:
            return
        now, capacity = time.monotonic(), self._pool.capacity()
        # While the runners have a backlog, outcomes gather for a moment and are written together.
        backlog = capacity.prefetch and not capacity.jobs and not self.stopping
        work = [
            self._renew_at,
            now + write_delay(capacity.prefetch) if backlog else self._leases.due,
        ]
        if not self.stopping:
            work.append(self._chores.due)
            if self._ready or self._pool.ready:
                work.append(self._claim_policy.due(capacity) if self._ready else now)
        until = min(
            runners_due,
            self._notifications.due,
            max(min(work), self._connection.retry_at),
            now + _LONGEST_WAIT,
            self._grace_ends if self._grace_ends > now else math.inf,
        )
        self._parts.wait(until, for_reports=not backlog)

    def _is_over(self) -> bool:
        # If no child can start, the runners' last try is awaited, since they say more about why.
        broken = self._pool.broken or (self._project.broken and self._pool.ready)
        if broken and not self.stopping:
            self.stop()
        if not self.stopping:
            return False
        now, held = time.monotonic(), self._leases.claims
        if not self._said_stopping and (running := self._pool.running):
            self._said_stopping = True
            text = "Stopping. %d running jobs have %s to finish; a second signal ends that."
            logs.logger.info(text, running, describe(max(self._grace_ends - now, 0)))
        self._pool.wind_down(grace_is_over=now >= self._grace_ends)
        if held and now > self._grace_ends + _WRITE_AFTER_GRACE:
            logs.logger.error("%d leases are left to expire.", len(held))
            return True
        return self._pool.empty and not held

    def _sign_off(self) -> None:
        self._leases.write()
        self._pass_on_news()
        self._leases.refusals.without_a_job("totals", self._leases.totals.write)
        self._leases.refusals.without_a_job("stop", partial(workers.mark_stopped, self._info.name))
