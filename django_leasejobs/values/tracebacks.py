"""Tuning: Python's own text of a traceback, with each stack formatted only once.

When a service is down, every job fails at the same place. Python would read and parse the source
lines again for each, which takes many times as long as the rest of a short job.
"""

from traceback import StackSummary, TracebackException, extract_tb
from types import TracebackType
from typing import Any

_HEADING = "Traceback (most recent call last):\n"
_MAX_KEPT = 200
_stacks: dict[tuple[object, ...], "_FormattedStack"] = {}


class _FormattedStack(StackSummary):
    def __init__(self, stack: StackSummary) -> None:
        super().__init__(stack)
        self._parts = stack.format()

    def format(self, **options: Any) -> list[str]:
        return self._parts


def format_error(error: BaseException, first: TracebackType | None) -> list[str]:
    """What `traceback.format_exception` returns for the error, from the entry `first` on."""
    whole = TracebackException(type(error), error, first, limit=0, compact=True)
    linked = [(whole, error, first)]
    for summary, raised, start in linked:
        summary.stack = _stack(start)
        pairs = [(summary.__cause__, raised.__cause__), (summary.__context__, raised.__context__)]
        if isinstance(raised, BaseExceptionGroup):
            pairs += zip(summary.exceptions or (), raised.exceptions, strict=False)
        linked += [(s, e, e.__traceback__) for s, e in pairs if s is not None and e is not None]
    if len(linked) == 1 and whole.stack and not isinstance(error, BaseExceptionGroup):
        return [_HEADING, *whole.stack.format(), *whole.format_exception_only()]
    return list(whole.format())


def _stack(first: TracebackType | None) -> StackSummary:
    places: list[object] = []
    entry = first
    while entry is not None:
        code = entry.tb_frame.f_code
        places += code.co_filename, code.co_name, entry.tb_lineno, entry.tb_lasti
        entry = entry.tb_next
    if (stack := _stacks.get(key := tuple(places))) is None:
        if len(_stacks) >= _MAX_KEPT:
            _stacks.clear()
        stack = _stacks[key] = _FormattedStack(extract_tb(first))
    return stack
