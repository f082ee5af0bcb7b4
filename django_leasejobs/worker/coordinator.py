"""The process that claims, renews and records. It runs no handler."""

import gc
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from django_leasejobs.core import logs, registry
from django_leasejobs.db.watchdog import Watchdog
from django_leasejobs.store import notify, poll, workers
from django_leasejobs.store.claim import ClaimingWorker
from django_leasejobs.values.durations import describe

from . import blame, identity
from .alarm import Alarm
from .chores import Chores
from .courier import Courier
from .ledger import RETRY_LOCKED, Ledger
from .link import Link
from .listener import Listener
from .pace import linger
from .plan import Plan
from .pool import Pool
from .sources import Sources
from .topics import Topics

# A runner's forked child can keep its pipe open, so its death is also looked for this often.
_LONGEST_WAIT = 0.5
# How long after the grace a worker goes on trying to write what it has in hand.
_LAST_WORDS = 3.0


class RunnersCannotStart(Exception):
    pass


class Coordinator:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.ticked_at = time.monotonic()
        self._profile = identity.profile(plan)
        self._claimant = ClaimingWorker(self._profile.name, plan.lease)
        self._alarm = Alarm()
        self._ledger = Ledger(self._claimant)
        self._pool = Pool(plan, self._ledger)
        self._sources = Sources(self._claimant)
        self._topics = Topics(self._alarm)
        self._renew_at = 0.0
        self._grace_ends = math.inf
        self._greeted = self._said_stopping = False
        self._quiet_surveys = 0

    def run(self) -> None:
        """Work until stopped, or with --burst until nothing is due or running."""
        identity.introduce(self.plan, self._profile.name)
        with self._connect():
            while not self._is_over():
                self.ticked_at = time.monotonic()
                self._pool.tend()
                self._heed_topics()
                self._link.attempt(self._turn)
                self._wait()
            self._link.attempt(self._sign_off)
        if self._pool.broken:
            raise RunnersCannotStart("Runners keep dying as they start. Their error is above.")
        logs.logger.info("Worker %s has stopped.", self._profile.name)

    def _turn(self) -> None:
        if time.monotonic() >= self._renew_at:
            self._renew()
        self._ledger.record()
        if not self.stopping:
            self._chores.run()
            self._claim()

    def stop(self) -> None:
        """Begin the grace, or end it if it has begun. Safe from any thread or signal handler."""
        self._grace_ends = time.monotonic() + (0 if self.stopping else self.plan.grace)
        self._alarm.ring()

    def stop_now(self) -> None:
        """Stop with no grace. Running jobs go back at no cost."""
        self._grace_ends = time.monotonic()
        self._alarm.ring()

    @property
    def stopping(self) -> bool:
        return self._grace_ends < math.inf

    def _connect(self) -> ExitStack:
        with ExitStack() as parts:
            parts.enter_context(_collecting_rarely())
            watchdog = Watchdog(self.plan.patience)
            for part in (self._alarm, watchdog, self._ledger, self._pool):
                parts.enter_context(closing(part))
            self._link = parts.enter_context(closing(Link(self.plan, watchdog)))
            self._listener = parts.enter_context(
                closing(Listener(self.plan, watchdog, self._topics.hear))
            )
            self._chores = Chores(
                self.plan,
                self._profile.name,
                self._ledger,
                self._link,
                self._found,
                lambda: self._listener.listening,
            )
            self._ledger.courier = parts.enter_context(closing(Courier(self.plan, watchdog)))
            self._link.on_return = self._reconnected
            self._ledger.on_stop, self._ledger.on_saved = self._pool.stop, self._pool.saved
            self._ledger.on_waiting = self._found
            return parts.pop_all()

    def _renew(self) -> None:
        began = time.monotonic()
        complete = self._ledger.renew()
        workers.heartbeat(self._profile, self.plan.lease)
        self._renew_at = began + (self.plan.lease / 3 if complete else RETRY_LOCKED)

    def _claim(self) -> None:
        if self._pool.ready and not self._greeted:
            self._greeted = True
            logs.logger.info("Worker %s is ready.", self._profile.name)
        if self.stopping or not self._greeted:
            return
        valid_until = time.monotonic() + self.plan.lease
        if claims := self._sources.claim(self._pool.room()):
            self._quiet_surveys = 0
            self._ledger.hold(claims)
            unknown = {name for name in {c.name for c in claims} if not registry.find(name)}
            for name in unknown:
                logs.logger.warning(
                    "Leaving jobs of %r for a worker that knows it. Is it in a jobs.py?",
                    name,
                )
                self._claimant.unknown_names.add(name)
            for claim in claims if unknown else ():
                if claim.name in unknown:
                    self._ledger.set_back(claim, blame.unstarted(claim))
            for claim in self._pool.give([c for c in claims if c.name not in unknown], valid_until):
                self._ledger.set_back(claim, blame.unstarted(claim))
                self._sources.rewind(claim.queue)
        elif self.plan.burst:
            self._end_burst_if_quiet()

    def _end_burst_if_quiet(self) -> None:
        if self._ledger.held or self._sources.due() < math.inf:
            return
        if self._chores.due <= time.monotonic():
            return
        if any(map(self.plan.serves, poll.running_queues())):
            self._quiet_surveys = 0
        elif self._quiet_surveys < 2:  # The chores that the first one starts may make jobs.
            self._quiet_surveys += 1
            self._chores.wake("survey")
        else:
            self.stop()

    def _found(self, place: str, queue: str, limit_key: str | None = None) -> None:
        """Jobs may be waiting there."""
        if place == "scheduled":
            self._chores.wake("promote")
        elif place in {"ready", "apart", "blocked"} and self.plan.serves(queue):
            self._sources.wake(place, queue, limit_key)

    def _heed_topics(self) -> None:
        for topic in self._topics.take():
            if topic == notify.CANCEL:
                self._renew_at = 0.0
            elif topic == notify.POLL:
                self._chores.wake("survey")
            else:
                self._found(*topic.partition(" ")[::2])

    def _reconnected(self, swallowed: bool) -> None:
        self._renew_at = 0.0
        self._chores.wake("survey")
        if swallowed:
            self._pool.reconnect()
            self._listener.reconnect()

    def _wait(self) -> None:
        runners_due = self._pool.tend()  # They have gone on working during the turn.
        if self.stopping and not self._pool.runners and not self._ledger.held:
            return
        now, room = time.monotonic(), self._pool.room()
        # With a backlog in the runners, outcomes gather for a moment and are written together.
        backlog = room.ahead and not room.jobs and not self.stopping
        work = [self._renew_at, now + linger(room.ahead) if backlog else self._ledger.due]
        if not self.stopping:
            work += [self._chores.due, self._sources.due(room) if self._greeted else math.inf]
            work += [now] if self._pool.ready and not self._greeted else []
        until = min(
            runners_due,
            self._topics.due,
            max(min(work), self._link.retry_at),
            now + _LONGEST_WAIT,
            self._grace_ends if self._grace_ends > now else math.inf,
        )
        processes = [runner.process for runner in self._pool.runners if not runner.process.silent]
        self._alarm.wait(
            until,
            readable=() if backlog else [process.reports for process in processes],
            writable=[process.commands for process in processes if process.unsent],
        )

    def _is_over(self) -> bool:
        if self._pool.broken and not self.stopping:
            self.stop()
        if not self.stopping:
            return False
        now = time.monotonic()
        if not self._said_stopping and (running := self._pool.running):
            self._said_stopping = True
            logs.logger.info(
                "Stopping. %d running jobs have %s to finish; a second signal ends that.",
                running,
                describe(max(self._grace_ends - now, 0)),
            )
        self._pool.wind_down(grace_is_over=now >= self._grace_ends)
        if self._ledger.held and now > self._grace_ends + _LAST_WORDS:
            logs.logger.error("%d leases are left to expire.", len(self._ledger.held))
            return True
        return not self._pool.runners and not self._ledger.held

    def _sign_off(self) -> None:
        self._ledger.record()
        self._ledger.tally.flush()
        workers.mark_stopped(self._profile.name)


@contextmanager
def _collecting_rarely() -> Iterator[None]:
    """Claims are short-lived tuples. By default each batch of them sets the collector off."""
    usual = gc.get_threshold()
    gc.set_threshold(50_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
