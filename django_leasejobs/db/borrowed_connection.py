"""A wrapper that moves between threads with its job, and uses the session of each in turn.

Middleware and handlers keep state on Django's wrapper, such as a tenant, and keep references to it
while they await. So the wrapper is the job's own, and only the driver's connection is shared.
"""

import sys
from contextlib import suppress
from threading import get_ident
from typing import Any
from weakref import WeakSet

from django.db import connections
from django.utils.functional import cached_property

from .connections import in_transaction
from .kept_connection import KeptConnection, copy_containers, warm
from .session_watch import SessionWatch

# What Django's `connect` sets on a wrapper that has it already.
_SET_BY_CONNECT = (
    "connection", "autocommit", "close_at", "health_check_enabled", "health_check_done",
    "closed_in_transaction", "errors_occurred", "needs_rollback", "in_atomic_block",
)  # fmt: skip
_ONLY_FOR_KEPT = {"init_connection_state", "kept_by_runner"}
_WHICH_SESSION = ("NAME", "USER", "PASSWORD", "HOST", "PORT", "OPTIONS", "TIME_ZONE", "AUTOCOMMIT")


class BorrowedConnection:
    def __init__(self, alias: str) -> None:
        wrapper: Any = connections.create_connection(alias)
        self.alias, self.wrapper = alias, wrapper
        self._lent = self._has_own_session = self._was_idle = False
        self._search_path: str | None = None
        self._lost: Exception | None = None
        self._cursors: WeakSet[Any] = WeakSet()
        self._copied: list[str] = []
        self._references = 0
        self._connect_itself, wrapper.connect = wrapper.connect, self._borrow
        self._prepare_cursor, wrapper._prepare_cursor = wrapper._prepare_cursor, self._note_cursor
        warm(wrapper)
        self._blank = copy_containers(vars(wrapper))

    def move_to(self, kept: KeptConnection, *, was_idle: bool) -> None:
        """Make it this thread's connection. It takes the session of `kept` when it needs one."""
        self._kept, self._was_idle = kept, was_idle
        self.wrapper._thread_ident = self._blank["_thread_ident"] = get_ident()
        connections[self.alias] = self.wrapper
        # Only the first count is known to include no reference that a job holds.
        self._references = self._references or sys.getrefcount(self.wrapper)

    def _borrow(self) -> None:
        wrapper, kept, blank = self.wrapper, self._kept, self._blank["settings_dict"]
        if self._lost:
            raise self._lost
        if any(wrapper.settings_dict.get(name) != blank.get(name) for name in _WHICH_SESSION):
            self._has_own_session = True
            self._connect_itself()
            return
        try:
            if self._lent:  # The job has closed it.
                self.give_back(remember=False)
                kept.replace()
            connections[self.alias] = kept.wrapper  # For the receivers of `connection_created`.
            kept.open(was_idle=self._was_idle)
        finally:
            connections[self.alias] = wrapper
        theirs, ours = vars(kept.wrapper), vars(wrapper)
        self._lent, self._copied = True, [*theirs.keys() - ours.keys() - _ONLY_FOR_KEPT]
        ours.update({name: theirs[name] for name in (*_SET_BY_CONNECT, *self._copied)})
        self._wrappers = [
            w for w in theirs["execute_wrappers"] if w not in ours["execute_wrappers"]
        ]
        wrapper.execute_wrappers[:0] = self._wrappers
        if self._search_path is not None and kept.watch:
            kept.watch.set_search_path(self._search_path)

    def _note_cursor(self, cursor: Any) -> Any:
        self._cursors.add(wrapped := self._prepare_cursor(cursor))
        return wrapped

    def needs_its_session(self) -> bool:
        """Whether the job has something in the session that cannot move to another."""
        wrapper = self.wrapper
        if self._has_own_session or wrapper.in_atomic_block:
            return True
        if wrapper.connection is None:
            return False
        with suppress(wrapper.Database.Error):  # The handler closed it behind Django's back.
            if in_transaction(wrapper) or not all(map(_is_closed, self._cursors)):
                return True
        watch = self._kept.watch
        return watch is not None and watch.is_changed() and not watch.only_search_path_is_changed()

    def give_back(self, *, remember: bool) -> None:
        """Leave the session to its thread. `remember`: the job will go on, in any session."""
        wrapper, ours = self.wrapper, vars(self.wrapper)
        if not remember:
            self._search_path = None
        if self._has_own_session:
            with suppress(Exception):
                wrapper.close()
        if not self._lent:
            return
        watch = self._kept.watch
        if wrapper.connection is None:
            self._search_path = None
        elif remember and watch and watch.is_changed():
            self._remember_search_path(watch)
        self._kept.wrapper.errors_occurred = wrapper.errors_occurred
        self._lent = False
        for name in self._copied:
            ours.pop(name, None)
        ours.update({name: self._blank[name] for name in _SET_BY_CONNECT})
        wrapper.execute_wrappers[:] = [
            w for w in ours["execute_wrappers"] if w not in self._wrappers
        ]
        wrapper.queries_log.clear()

    def _remember_search_path(self, watch: SessionWatch) -> None:
        try:
            self._search_path = watch.search_path()
        except self.wrapper.Database.Error as error:
            # The session is lost. With another search path, the job would use the wrong tables.
            self._lost = error

    def is_blank(self) -> bool:
        """After `give_back`: whether the job has neither changed it nor kept a reference to it."""
        ours = vars(self.wrapper)
        for name in ours.keys() - self._blank.keys():
            if isinstance(getattr(type(self.wrapper), name, None), cached_property):
                self._blank[name] = ours[name]
        with suppress(Exception):  # Not every value can be compared.
            unchanged = self._search_path is None and not self._lost and ours == self._blank
            return unchanged and sys.getrefcount(self.wrapper) == self._references
        return False


def _is_closed(cursor: Any) -> bool:
    return getattr(cursor.cursor, "closed", False) is True
