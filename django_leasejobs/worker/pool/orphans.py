"""Finding a runner's subprocesses that have left its process group. It needs Linux.

They are marked with a resource limit that the kernel no longer enforces. Unlike a parent, a group
or an environment variable, that survives setsid(), a double fork and any exec.
"""

import os
import resource
import secrets
import signal
import sys
from contextlib import suppress
from pathlib import Path

_RLIMIT_LOCKS = 10


def mark(pid: int) -> int | None:
    """Mark a process that has no children yet. Return the mark, or None if it cannot be done."""
    if sys.platform == "linux":
        with suppress(OSError, ValueError, OverflowError):
            value = 2**62 + secrets.randbits(61)
            resource.prlimit(pid, _RLIMIT_LOCKS, (value, resource.RLIM_INFINITY))
            return value
    return None


def kill(value: int) -> None:
    """Kill every process that has the mark."""
    killed: set[int] = set()
    # Repeat until none is new, since a process may have forked meanwhile.
    while found := _marked(value) - killed:
        killed |= found
        for pid in found:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)


def _marked(value: int) -> set[int]:
    found = set()
    if sys.platform == "linux":
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):  # It has ended, or is another user's.
                if resource.prlimit(pid := int(entry.name), _RLIMIT_LOCKS)[0] == value:
                    found.add(pid)
    return found
