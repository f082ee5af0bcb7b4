"""The errors which say that connections, descriptors or threads have run out."""

import errno
import os
import resource
import traceback
from collections.abc import Iterator
from typing import Literal

from django.db import OperationalError

from django_leasejobs.db.connection_limits import is_too_many_connections

Resource = Literal["database connections", "file descriptors", "threads"]

_NO_DESCRIPTOR = (errno.EMFILE, errno.ENFILE)
# The standard library's functions that fork. There, EAGAIN means that no task can be started.
_FORKING = {"_execute_child", "_launch", "spawnv_passfds"}
_MAX_CAUSES = 10_000


def lacking(error: BaseException) -> Resource | None:
    """What had run out, if that caused the error."""
    for cause in _causes(error):
        if is_too_many_connections(cause):
            return "database connections"
        if isinstance(cause, RuntimeError) and cause.args == ("can't start new thread",):
            return "threads"
        if isinstance(cause, BlockingIOError) and _raised_in(cause) in _FORKING:
            return "threads"
        if isinstance(cause, OSError) and cause.errno in _NO_DESCRIPTOR:
            return "file descriptors"
        # C libraries pass on only the system's text, and SQLite not even that.
        if isinstance(cause, OSError | ImportError | OperationalError):
            texts = [text for text in cause.args if isinstance(text, str)]
            if any(os.strerror(errno.EMFILE) in text for text in texts):
                return "file descriptors"
            if (
                "unable to open database file" in texts
                and descriptors_open() > most_descriptors() / 2
            ):
                return "file descriptors"
    return None


def _causes(error: BaseException) -> Iterator[BaseException]:
    """The error, and those that it was raised from, wraps as an argument, or groups."""
    waiting: list[object] = [error]
    seen: set[int] = set()
    while waiting and len(seen) < _MAX_CAUSES:
        if isinstance(found := waiting.pop(), BaseException) and id(found) not in seen:
            seen.add(id(found))
            yield found
            waiting += [found.__cause__, found.__context__, *found.args[:3]]
            if isinstance(found, BaseExceptionGroup):
                waiting += found.exceptions


def _raised_in(error: BaseException) -> str:
    names = [frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)]
    return names[-1] if names else ""


def most_descriptors() -> int:
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def descriptors_open() -> int:
    try:
        return len(os.listdir("/dev/fd"))  # noqa: PTH208
    except OSError:  # Listing them takes one more.
        return most_descriptors()
