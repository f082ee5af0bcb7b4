"""Where a handler was declared, and whether two declarations are of the same function."""

import inspect
import sys
from dataclasses import dataclass
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

from django.apps import apps

from .signatures import closure_of

SCRIPT_MODULES = ("__main__", "__mp_main__")
_COMPARED_BY_VALUE = (str, bytes, int, float, frozenset)


@dataclass(eq=False, slots=True)
class Declaration:
    """One use of `@job`. The variants that `using` makes share it."""

    func: Any
    # The module whose top-level code was running, and that code, which is new after a reload.
    module: str
    code: CodeType | None
    # Whether Django was still starting. Every process declares the same handlers then.
    at_startup: bool
    # How many other functions this run of the module had already declared under the name.
    number: int = 0
    # Whether another function was declared under the name, and cannot be enqueued.
    has_rival: bool = False

    def is_reload_of(self, other: "Declaration") -> bool:
        return self.module == other.module and self.code is not other.code

    def runs_like(self, other: "Declaration") -> bool:
        """Whether both declare the same function, perhaps before and after a reload."""
        reloaded = self.is_reload_of(other) and self.number == other.number
        return reloaded or _same(self.func, other.func, set())

    @property
    def is_imported(self) -> bool:
        """Whether importing `module` declares the handler."""
        return self.module not in SCRIPT_MODULES and self.module in sys.modules


def here(func: object) -> Declaration:
    """The declaration that the calling code is making."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    if frame is None:  # In a thread.
        return Declaration(func, "", None, not apps.ready)
    return Declaration(func, frame.f_globals.get("__name__", ""), frame.f_code, not apps.ready)


def published(module: str, qualname: str) -> object:
    """What that name in the module stands for now, without binding it. None if nothing."""
    found: object = sys.modules.get(module)
    for part in qualname.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found


def _same(a: Any, b: Any, seen: set[tuple[int, int]]) -> bool:
    """Whether two objects are sure to behave alike. Closures do if they captured the same."""
    if a is b or (id(a), id(b)) in seen:
        return True
    if type(a) is not type(b):
        return False
    if type(a) in _COMPARED_BY_VALUE:
        return bool(a == b)
    if type(a) is FunctionType:
        if a.__code__ != b.__code__ or a.__globals__ is not b.__globals__:
            return False
        seen.add((id(a), id(b)))
    ours, theirs = _parts(a), _parts(b)
    if ours is None or theirs is None or len(ours) != len(theirs):
        return False
    return all(_same(one, other, seen) for one, other in zip(ours, theirs, strict=True))


def _parts(value: Any) -> list[object] | None:
    if type(value) is FunctionType:
        keyword_defaults = (value.__kwdefaults__ or {}).values()
        return [*closure_of(value).values(), *(value.__defaults__ or ()), *keyword_defaults]
    if type(value) is MethodType:
        return [value.__func__, value.__self__]
    if type(value) is partial:
        return [value.func, value.args, *value.keywords.items()]
    return list(value) if type(value) is tuple else None
