"""Watching one runner: which of its jobs have started, which overran, and what its death costs."""

import math
import time
from collections import deque

from django_leasejobs.core import logs
from django_leasejobs.core.running_job import StopReason
from django_leasejobs.store.claim import Claim, Lease
from django_leasejobs.store.finish import Error, Setback

from . import blame, protocol
from .attempt import Attempt, Ending, escalation
from .ledger import Ledger
from .pace import Pace
from .plan import Plan
from .process import RunnerProcess
from .protocol import Message

# A job that has waited this long for a thread goes back, so that another worker can have it.
START_WITHIN = 1.0
_BOOT_WITHIN = 120.0
_EXIT_WITHIN = 5.0
_DUMP_WITHIN = 2.0
# How long a runner with nothing to do may ignore the jobs that it was given.
_ANSWER_WITHIN = 5.0


class Supervisor:
    def __init__(self, plan: Plan, ledger: Ledger, pace: Pace, *, solo: bool = False) -> None:
        self.process = RunnerProcess(plan)
        self.solo = solo
        self.ready = self.retired = self.gone = self.crashed = False
        self.waiting: dict[Lease, Claim] = {}
        self.running: dict[Lease, Attempt] = {}
        self.born_at = self.active_at = time.monotonic()
        self._plan, self._ledger, self._pace = plan, ledger, pace
        self._deadlines: deque[tuple[float, list[Lease]]] = deque()
        # Handed back without the runner's word. Until it has seen them it may be stuck.
        self._lapsed: set[Lease] = set()
        self._kill_at = self.active_at + _BOOT_WITHIN
        self._ending: Ending | None = None
        self._deaf_since = math.inf

    @property
    def load(self) -> int:
        return len(self.waiting) + len(self.running)

    @property
    def accepting(self) -> bool:
        return self.ready and not self.retired and not self._lapsed

    def claims(self) -> list[Claim]:
        return [*self.waiting.values(), *(attempt.claim for attempt in self.running.values())]

    def give(self, claims: list[Claim], valid_until: float) -> None:
        """Hand over jobs. None may start after `valid_until`, when its lease may be over."""
        leases = [claim[2:4] for claim in claims]
        self.waiting.update(zip(leases, claims, strict=True))
        self.active_at = time.monotonic()
        if self.ready:
            start_by = min(self.active_at + START_WITHIN, valid_until)
            self._deadlines.append((start_by, leases))
            self.process.send(protocol.JOBS, start_by, [claim[:] for claim in claims])

    def tend(self) -> float:
        """Hear what the runner has said, and act on what is overdue. Return when to come back."""
        # In this order: whatever happened before `now`, or before its death, is in the pipe.
        now, status = time.monotonic(), self.process.status()
        for message in self.process.receive():
            self._hear(message)
        if status is not None:
            self._bury()
            return now
        if self.process.unsent:
            self.process.flush()
        self._retire_if_deaf(now)
        if self.retired and not self.load and not self._ending:
            self._ending, self._kill_at = "empty", now + (_EXIT_WITHIN if self.ready else 0)
            self.process.send(protocol.EXIT)
        due = min(self._hand_back_lapsed(now), self._enforce(now), self._kill_at)
        if now >= self._kill_at or self.process.silent:
            self.process.kill()
            return now + 0.005
        return due

    def _hear(self, message: Message) -> None:
        kind = message[0]
        if kind == protocol.STARTED:
            _, lease, began, thread = message
            if claim := self.waiting.pop(lease, None):
                self.running[lease] = Attempt(claim, began, [thread])
                if claim.limit_key:
                    self._ledger.started(claim)
                if self._ledger.to_stop and (reason := self._ledger.to_stop.get(lease)):
                    self.stop(lease, reason)
        elif kind == protocol.DONE:
            _, lease, result, stored, seconds = message
            self._ledger.succeeded(self.running.pop(lease).claim, result, seconds, stored=stored)
            self._pace.observe(seconds)
        elif kind == protocol.SETBACK:
            _, lease, fields, error, seconds = message
            self._lapsed.discard(lease)
            attempt = self.running.pop(lease, None)
            if claim := attempt.claim if attempt else self.waiting.pop(lease, None):
                self._ledger.set_back(
                    claim, Setback._make((*fields, error and Error(*error))), seconds
                )
                if seconds:
                    self._pace.observe(seconds)
        else:
            self._hear_rarer(message)

    def _hear_rarer(self, message: Message) -> None:
        match message:
            case (protocol.PROGRESS, lease, done, total):
                self._ledger.progressed(lease, done, total)
            case (protocol.CHECKPOINT, lease, text):
                self._ledger.checkpointed(lease, text)
            case (protocol.STOPPING, lease, loop_threads) if lease in self.running:
                self.running[lease].answered = True
                self.running[lease].threads += loop_threads
            case (protocol.FULL, why) if not self.retired:
                logs.logger.info("Runner %d %s, and is being replaced.", self.process.pid, why)
                self.retire()
            case (protocol.READY,) if not self._ending:
                self.ready, self._kill_at = True, math.inf
                if self.waiting:
                    self.give(list(self.waiting.values()), self._ledger.valid_until)

    def _hand_back_lapsed(self, now: float) -> float:
        if not self.waiting:
            self._deadlines.clear()
        while self._deadlines and self._deadlines[0][0] < now:
            for lease in self._deadlines.popleft()[1]:
                if claim := self.waiting.pop(lease, None):
                    self._lapsed.add(lease)
                    self._ledger.set_back(claim, blame.unstarted(claim))
                    self._pace.reset()
        return self._deadlines[0][0] if self._deadlines else math.inf

    def _retire_if_deaf(self, now: float) -> None:
        """With no job running, no timeout would ever free a runner that is frozen or stuck."""
        deaf = self._lapsed and not self.running and not self.retired
        self._deaf_since = min(self._deaf_since, now) if deaf else math.inf
        if now - self._deaf_since > _ANSWER_WITHIN:
            logs.logger.error("Runner %d does not answer, and is being replaced.", self.process.pid)
            self.retire()

    def _enforce(self, now: float) -> float:
        """First ask a job to stop. If it does not, retire its runner, and at last end it."""
        due = math.inf
        retire_after, end_after = escalation(self._plan.grace)
        for lease, attempt in list(self.running.items()):
            if attempt.stop_reason is None:
                deadline = attempt.began + (blame.options_of(attempt.claim).timeout or math.inf)
                if now < deadline:
                    due = min(due, deadline)
                    continue
                self.stop(lease, "timeout")
            retire_at, end_at = attempt.asked_at + retire_after, attempt.asked_at + end_after
            if now >= retire_at and not self.solo:
                self.retire()
            if now >= end_at and not self._ending:
                self.retire()
                self.process.end_with_stacks()
                self._ending, self._kill_at = "stuck", now + _DUMP_WITHIN
            due = min(due, *(at for at in (retire_at, end_at, math.inf) if at > now))
        return due

    def stop(self, lease: Lease, reason: StopReason) -> None:
        if (attempt := self.running.get(lease)) and attempt.stop_reason is None:
            attempt.stop_reason, attempt.asked_at = reason, time.monotonic()
            self.process.send(protocol.STOP, lease, reason)

    def retire(self) -> None:
        """Give it nothing more, take back what has not started, and let it exit when empty."""
        if not self.retired:
            self.retired = True
            self.process.send(protocol.RECALL)
            if not self.ready:
                self._hand_back_waiting()

    def shut_down(self) -> None:
        """The grace is over. What still runs goes back at no cost."""
        if self.running and not self._ending:
            self._ending, self._kill_at = "shutdown", 0.0

    def _hand_back_waiting(self) -> None:
        for claim in self.waiting.values():
            self._ledger.set_back(claim, blame.unstarted(claim))
        self.waiting.clear()

    def _bury(self) -> None:
        self.gone, self.crashed = True, not self._ending
        if self.crashed:
            logs.logger.error("Runner %d %s.", self.process.pid, self.process.fate())
        if self.running:  # What they started must not go on beside their next attempts.
            self.process.kill_descendants()
        self._hand_back_waiting()
        for attempt in self.running.values():
            attempt.cut_short(
                self._ledger, self.process, self._ending, alone=len(self.running) == 1
            )
        self.running.clear()
        self.process.close()
