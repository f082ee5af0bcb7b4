"""What a job can leave on its thread: values in any `threading.local`, and the like."""

import gc
import sys
import threading
import weakref
from collections.abc import Callable
from functools import wraps
from typing import Any

from asgiref.sync import SyncToAsync

# Set when a thread runs the `__init__` of a subclass of `threading.local`.
_marks = threading.local()

LocalValues = list[tuple[threading.local, dict[str, Any]]]


class Locals:
    """Every `threading.local` of the process.

    Python keeps no list of them, and searching the heap is slow. But each instance and subclass
    holds a reference to its class, so reference counts say when there is a new one to search for.
    """

    def __init__(self) -> None:
        # Raised when an instance is found, and when a class with an `__init__` is.
        self.version = self.generation = 0
        self._found: dict[int, weakref.ref[threading.local]] = {}
        self._classes: list[type] = []
        self._other_references = -1
        self._searching = threading.Lock()
        gc.unfreeze()  # A search passes over frozen objects, which makes later ones quick.
        self.update()
        gc.freeze()

    def update(self) -> None:
        if sum(map(sys.getrefcount, self._classes)) - len(self._found) != self._other_references:
            with self._searching:
                self._search()

    def this_threads_values(self) -> LocalValues:
        """The dict in which each keeps this thread's values, unless asking would run `__init__`."""
        alive = [reference() for reference in list(self._found.values())]
        return [
            (local, _values_of(local))
            for local in alive
            if local is not None and not _has_init(type(local))
        ]

    def _search(self) -> None:
        self._find_classes()
        references = sum(map(sys.getrefcount, self._classes))
        for found in gc.get_referrers(*self._classes):
            if issubclass(type(found), threading.local) and id(found) not in self._found:
                self._add(found)
        self._other_references = references - len(self._found)

    def _add(self, local: threading.local) -> None:
        key = id(local)
        self._found[key] = weakref.ref(local, lambda _: self._found.pop(key, None))
        self.version += 1

    def _find_classes(self) -> None:
        classes: list[type] = [threading.local]
        for cls in classes:
            classes += type.__subclasses__(cls)
            if cls not in self._classes and _has_init(cls):
                _mark_on_init(cls)
                self.generation += 1
        self._classes = classes


def _values_of(local: threading.local) -> dict[str, Any]:
    values: dict[str, Any] = threading.local.__getattribute__(local, "__dict__")
    return values


def restore_values(carried: LocalValues) -> None:
    """Give this thread what `ThreadState.values` found on another."""
    for local, values in carried:
        _values_of(local).update(values)


def _has_init(cls: Any) -> bool:
    return cls.__init__ is not threading.local.__init__


def _mark_on_init(cls: Any) -> None:
    """Python calls `__init__` when a thread first uses an instance, and never again there."""
    initialize = cls.__init__

    @wraps(initialize)
    def marking(*args: object, **kwargs: object) -> None:
        _marks.initialized = True
        initialize(*args, **kwargs)

    cls.__init__ = marking


class ThreadState:
    """One thread's state. `set_up` stores the only values that the thread keeps between jobs."""

    def __init__(self, all_locals: Locals, set_up: Callable[[], None]) -> None:
        self._locals, self._set_up = all_locals, set_up
        self._generation = all_locals.generation
        self._thread = vars(threading.current_thread())
        self._at_start = (dict(self._thread), sys.gettrace(), sys.getprofile())
        self._reset()

    def clean(self) -> bool:
        """Forget what a job has stored. Return False if only a new thread would be clean."""
        self._locals.update()
        if self._version != self._locals.version or any(self._empty) or self._kept != self._saved:
            if vars(_marks) or self._generation != self._locals.generation:
                return False
            self._reset()
        return (self._thread, sys.gettrace(), sys.getprofile()) == self._at_start

    def can_be_cleaned(self) -> bool:
        """Whether all that a job has stored in any `threading.local` can be found."""
        self._locals.update()
        return not vars(_marks) and self._generation == self._locals.generation

    def values(self) -> LocalValues:
        """A copy of what a job has stored. asgiref stores its own again for each call."""
        return [
            (local, dict(values))
            for local, values in self._locals.this_threads_values()
            if values and local is not SyncToAsync.threadlocal
        ]

    def _reset(self) -> None:
        self._version = self._locals.version
        everything = [values for _, values in self._locals.this_threads_values()]
        for values in everything:
            values.clear()
        self._set_up()
        self._empty = [values for values in everything if not values]
        self._kept = [values for values in everything if values]
        self._saved = [dict(values) for values in self._kept]
