"""Tuning: statements that share the round trip and the commit of another message."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from .message import Result
from .planner import Planner


class Passenger(NamedTuple):
    statements: Sequence[str]
    planner: Planner
    params: dict[str, Any]
    # One for each statement, once they have committed.
    results: list[Result]


class Piggyback:
    """The first PostgreSQL message that gets this as `piggyback=` begins with what it offers.

    If that message fails, it is repeated alone. So its errors are never those of a passenger.
    """

    _waiting: Passenger | None = None

    @contextmanager
    def offering(self, passenger: Passenger) -> Iterator[None]:
        self._waiting = passenger
        try:
            yield
        finally:
            self._waiting = None

    def take(self) -> Passenger | None:
        passenger, self._waiting = self._waiting, None
        return passenger
