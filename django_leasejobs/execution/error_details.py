"""Turning an exception, even a broken or a huge one, into an entry for a job's history."""

import sysconfig
import traceback
from dataclasses import replace
from pathlib import Path

from django_leasejobs.core.groups import deciding_error
from django_leasejobs.core.options import Options
from django_leasejobs.exceptions import JobTimeout
from django_leasejobs.store.outcomes import ErrorDetails, Released, Unsuccessful
from django_leasejobs.values.durations import exactly
from django_leasejobs.values.text import storable
from django_leasejobs.values.tracebacks import format_error

LONGEST_MESSAGE = 2000
LONGEST_TRACEBACK = 32_000

_PACKAGE = f"{Path(__file__).parent.parent}/"
_STDLIB = sysconfig.get_path("stdlib")


def details_of(
    error: BaseException, kind: str = "raised", stack: str = "", leaf: BaseException | None = None
) -> ErrorDetails:
    """`stack` replaces the traceback of an error that was not raised in this process.

    A group is named by `leaf`, the exception in it that decides. Its traceback shows them all.
    """
    leaf = deciding_error(error) if leaf is None else leaf
    cls = type(leaf)
    path = f"{cls.__module__}.{cls.__qualname__}"
    return ErrorDetails(
        kind=kind,
        exception=storable(path, 300),
        message=storable(f"{cls.__name__}: {text_of(leaf)}".removesuffix(": "), LONGEST_MESSAGE),
        traceback=storable(stack or _traceback(error), LONGEST_TRACEBACK),
        frame=storable(_own_frame(leaf) or _own_frame(error), 300),
    )


def timeout_error(options: Options) -> JobTimeout:
    return JobTimeout(f"It ran for longer than its timeout of {exactly(options.timeout or 0)}.")


def in_ascii(outcome: Unsuccessful) -> Unsuccessful:
    """The outcome with its error escaped, for a database whose encoding lacks some characters."""
    if isinstance(outcome, Released):
        return outcome
    texts = (text.encode("ascii", "backslashreplace").decode() for text in outcome.error)
    return replace(outcome, error=ErrorDetails(*texts))


def text_of(error: BaseException) -> str:
    try:
        return storable(str(error), LONGEST_MESSAGE - 400)
    except BaseException:
        return "(its __str__ raised)"


def _traceback(error: BaseException) -> str:
    if (first := error.__traceback__) is None:
        return ""
    while first.tb_next and first.tb_frame.f_code.co_filename.startswith(_PACKAGE):
        first = first.tb_next
    try:
        parts = format_error(error, first)
    except BaseException:
        parts = traceback.format_tb(first)
    return "".join(storable(part, 2 * LONGEST_MESSAGE) for part in parts)


def _own_frame(error: BaseException) -> str:
    """The innermost frame of the application's code, or else the outermost that is not ours."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    outside = [frame for frame in frames if not _is_framework(frame.f_code.co_filename)]
    own = [frame for frame in outside if "-packages" not in frame.f_code.co_filename]
    if not outside:
        return ""
    frame = own[-1] if own else outside[0]
    # No line number, so that a deploy does not split a cause in two.
    return f"{frame.f_globals.get('__name__')}.{frame.f_code.co_qualname}"


def _is_framework(path: str) -> bool:
    in_stdlib = path.startswith(_STDLIB) and "-packages" not in path
    return in_stdlib or path.startswith((_PACKAGE, "<")) or "/asgiref/" in path
