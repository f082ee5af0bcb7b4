"""What a job can leave on its thread: values in any `threading.local`, and the like."""

import gc
import sys
import threading
import weakref
from collections.abc import Callable
from functools import wraps
from typing import Any

# Set when a thread runs the `__init__` of a subclass of `threading.local`.
_marks = threading.local()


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

    def this_threads_values(self) -> list[dict[str, Any]]:
        """The dict in which each keeps this thread's values, unless asking would run `__init__`."""
        alive = [reference() for reference in list(self._found.values())]
        return [
            threading.local.__getattribute__(local, "__dict__")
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

    def _reset(self) -> None:
        self._version = self._locals.version
        everything = self._locals.this_threads_values()
        for values in everything:
            values.clear()
        self._set_up()
        self._empty = [values for values in everything if not values]
        self._kept = [values for values in everything if values]
        self._saved = [dict(values) for values in self._kept]
