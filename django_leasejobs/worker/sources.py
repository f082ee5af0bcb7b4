"""Where the next claim comes from. Every place that has jobs gets its turn, so none starves."""

import math
import random
import time
from abc import ABC, abstractmethod

from django_leasejobs.core import registry
from django_leasejobs.store import limits
from django_leasejobs.store.claim import (
    SUSPECT_AFTER,
    Claim,
    ClaimingWorker,
    Position,
    claim,
    claim_isolated,
)

from .pool import Room

# A search that finds nothing new may take one part in this many of the worker's time.
THRIFT = 15
LONGEST_REST = 10.0


class Source(ABC):
    """One way of getting one queue's jobs. `due` is when it is next worth asking."""

    def __init__(self, claimant: ClaimingWorker, queue: str) -> None:
        self.claimant, self.queue = claimant, queue
        self.due, self.asked_at = 0.0, time.monotonic()

    def wake(self, limit_key: str | None) -> None:
        self.due = 0.0

    def fits(self, room: Room) -> bool:
        return room.jobs > 0

    @property
    def spent(self) -> bool:
        """Whether it is empty, and knows nothing worth keeping."""
        return self.due == math.inf

    @abstractmethod
    def claim(self, room: Room) -> list[Claim]: ...


class Ready(Source):
    """A queue's ready jobs.

    While an old snapshot stops vacuum, the head of the index is all dead entries, and a claim from
    the start walks every one. So claims resume where the last one ended, and go back to the start,
    for late commits and higher priorities, as often as that is cheap: normally, every time.
    """

    _SLOW = 0.02

    _position: Position | None = None
    _rewind_cost = _rewind_at = 0.0
    _woken = False

    def wake(self, limit_key: str | None) -> None:
        self._woken = self.due > time.monotonic()
        self.due = 0.0

    @property
    def spent(self) -> bool:
        return super().spent and self._rewind_cost < self._SLOW

    def claim(self, room: Room) -> list[Claim]:
        began = time.monotonic()
        # A new job most likely stands at the end, and should not wait for a slow pass.
        hurry = self._woken and self._rewind_cost >= self._SLOW
        rewind = self._position is None or (began >= self._rewind_at and not hurry)
        claims = claim(self.claimant, self.queue, room.jobs, None if rewind else self._position)
        self._woken = False
        if rewind:
            self._rewind_cost = time.monotonic() - began
            self._rewind_at = began + min(THRIFT * self._rewind_cost, LONGEST_REST)
        if claims:
            self._position = claims[-1][:3]
        if len(claims) < room.jobs:
            # Only a pass from the start shows that the queue is empty.
            self.due = math.inf if rewind else self._rewind_at
        return claims


class Apart(Source):
    """A queue's jobs that must each have a runner to themselves."""

    _only_suspects = False

    def fits(self, room: Room) -> bool:
        return room.apart and (room.suspect or not self._only_suspects)

    def wake(self, limit_key: str | None) -> None:
        self.due, self._only_suspects = 0.0, False

    def claim(self, room: Room) -> list[Claim]:
        claims = claim_isolated(self.claimant, self.queue, suspect_too=room.suspect)
        self._only_suspects = not claims
        if not claims and room.suspect:
            self.due = math.inf
        return claims


class Blocked(Source):
    """A queue's jobs that wait for a limit. It sweeps over the limits, a page at a time."""

    _PAGE = 200

    def __init__(self, claimant: ClaimingWorker, queue: str) -> None:
        super().__init__(claimant, queue)
        self._after = ""
        self._next_sweep = math.inf
        self._freed: set[str] = set()

    def wake(self, limit_key: str | None) -> None:
        self.due = 0.0
        if self._after:
            self._next_sweep = 0.0
        if limit_key and len(self._freed) < self._PAGE:
            self._freed.add(limit_key)

    def claim(self, room: Room) -> list[Claim]:
        began = time.monotonic()
        page = limits.waiting_limits(self.queue, self._after, self._PAGE)
        more = len(page) == self._PAGE
        heads = random.sample(page, len(page))
        if more or self._after:  # A limit that has just freed a slot need not wait for its page.
            heads += [(key, None) for key in self._freed.difference(dict(page))]
        asks = _asks(heads, room)
        claims = limits.claim_limited(self.claimant, self.queue, asks, room.jobs) if asks else []
        self._freed.clear()
        if len(claims) == room.jobs or any(claim.isolated for claim in claims):
            self._next_sweep = 0.0
        elif rated := [ask for ask in asks if ask.starts]:
            seconds = limits.seconds_until_room(rated)
            self._next_sweep = min(self._next_sweep, time.monotonic() + seconds)
        if more:
            rest = 0.0 if claims else min(THRIFT * (time.monotonic() - began), LONGEST_REST)
            self._after, self.due = page[-1][0], began + rest
        else:
            self._after, self.due, self._next_sweep = "", self._next_sweep, math.inf
        return claims


def _asks(heads: list[tuple[str, int | None]], room: Room) -> list[limits.LimitRequest]:
    """What to ask of each limit, by this worker's code. A limit that it no longer has is none."""
    asks, lane = [], room.apart
    for key, losses in heads:
        if handler := registry.find(key.partition(" ")[0]):
            apart = lane and losses is not None and (room.suspect or losses < SUSPECT_AFTER)
            lane = lane and not apart
            most = 1 if apart else room.jobs
            starts, period = handler.options.rate or (None, None)
            asks.append(
                limits.LimitRequest(key, most, apart, handler.options.max_running, starts, period)
            )
    return asks


_KINDS: dict[str, type[Source]] = {"ready": Ready, "apart": Apart, "blocked": Blocked}


class Sources:
    def __init__(self, claimant: ClaimingWorker) -> None:
        self._claimant = claimant
        self._sources: dict[tuple[str, str], Source] = {}

    def wake(self, place: str, queue: str, limit_key: str | None = None) -> None:
        if (place, queue) not in self._sources:
            self._sources[place, queue] = _KINDS[place](self._claimant, queue)
        self._sources[place, queue].wake(limit_key)

    def rewind(self, queue: str) -> None:
        """Have the queue's next claim begin at its head, where jobs are being handed back."""
        self._sources["ready", queue] = Ready(self._claimant, queue)

    def due(self, room: Room | None = None) -> float:
        """When a source that fits `room`, or any source, is next worth asking."""
        fitting = (s for s in self._sources.values() if room is None or s.fits(room))
        return min((source.due for source in fitting), default=math.inf)

    def claim(self, room: Room) -> list[Claim]:
        """Claim from the source that has waited longest for its turn."""
        now = time.monotonic()
        due = {key: s for key, s in self._sources.items() if s.due <= now and s.fits(room)}
        if not due:
            return []
        key, source = min(due.items(), key=lambda item: item[1].asked_at)
        source.asked_at = now
        if not room.ahead:  # Threads may be taken for long, so leave the others their share.
            room = room._replace(jobs=math.ceil(room.jobs / len(due)))
        claims = source.claim(room)
        if source.spent:
            del self._sources[key]
        return claims
