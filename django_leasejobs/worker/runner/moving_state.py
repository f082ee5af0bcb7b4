"""What an async job takes along from thread to thread: connections and thread-local values."""

from django.db import connections

from django_leasejobs.db.borrowed_connection import BorrowedConnection
from django_leasejobs.store.claim import Claim

from .cleanup import ThreadCleaner
from .thread_state import LocalValues, restore_values


class MovingState:
    """A job that has changed nothing carries nothing, which keeps thousands of them small."""

    __slots__ = ("_connections", "_values")

    def __init__(self) -> None:
        self._connections: dict[str, BorrowedConnection] = {}
        self._values: LocalValues = []

    def enter(self, cleaner: ThreadCleaner) -> None:
        was_idle = cleaner.was_idle()
        for kept in cleaner.kept:
            if (alias := kept.alias) not in self._connections:
                blank = cleaner.blanks.pop(alias, None)
                self._connections[alias] = blank or BorrowedConnection(alias)
            self._connections[alias].move_to(kept, was_idle=was_idle)
        restore_values(self._values)

    def needs_its_thread(self, cleaner: ThreadCleaner) -> bool:
        ours = [borrowed.wrapper for borrowed in self._connections.values()]
        return (
            connections.all(initialized_only=True) != ours
            or any(map(BorrowedConnection.needs_its_session, self._connections.values()))
            or not cleaner.thread.can_be_cleaned()
        )

    def leave(self, cleaner: ThreadCleaner, claim: Claim, *, for_good: bool) -> None:
        for alias, borrowed in list(self._connections.items()):
            borrowed.give_back(remember=not for_good)
            if borrowed.is_blank():
                cleaner.blanks[alias] = self._connections.pop(alias)
            connections[alias] = None  # type: ignore[assignment]
            del connections[alias]
        self._values = [] if for_good else cleaner.thread.values()
        cleaner.after_job(claim)
