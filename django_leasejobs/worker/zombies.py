"""Reaping the orphans that Linux gives to a worker that is PID 1 or a subreaper.

Waiting for any child would take the exit status that a runner's supervisor, or the project's own
code, is about to ask for. So a zombie is reaped only once it is clear that nobody will ask.
"""

import ctypes
import gc
import multiprocessing
import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_LOOK_EVERY = 0.5
_PR_GET_CHILD_SUBREAPER = 37
# NSpid ends with the id that we know, even if /proc belongs to an outer namespace.
_STATUS = re.compile(
    rb"(?ms)^State:\t(?P<state>.).*?^PPid:\t(?P<parent>\d+)$.*?^NSpid:[^\n]*\t(?P<pid>\d+)$"
)


@contextmanager
def reaping() -> Iterator[None]:
    if not _adopts_orphans():
        yield
        return
    stopped = threading.Event()
    # A script may have forked children before the worker began, and wait for them afterwards.
    arguments = (stopped, set(_children()))
    threading.Thread(target=_reap, args=arguments, name="zombies", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


def _adopts_orphans() -> bool:
    if sys.platform != "linux":
        return False
    is_subreaper = ctypes.c_int()
    ctypes.CDLL(None).prctl(_PR_GET_CHILD_SUBREAPER, ctypes.byref(is_subreaper), 0, 0, 0)
    return os.getpid() == 1 or bool(is_subreaper.value)


def _reap(stopped: threading.Event, earlier_children: set[int]) -> None:
    seen: set[int] = set()
    owned = set(earlier_children)
    while not stopped.wait(_LOOK_EVERY):
        children = _children() if _has_zombie() else None
        if children is None:
            seen.clear()
            continue
        owned &= children.keys()
        zombies = {pid for pid, is_zombie in children.items() if is_zombie} - owned
        # Code that is already waiting for its child collects it before our second look.
        if waiting := zombies & seen:
            for pid in waiting - _held_by_python():
                with suppress(ChildProcessError):
                    os.waitpid(pid, os.WNOHANG)
        seen = zombies


def _has_zombie() -> bool:
    with suppress(ChildProcessError):
        return os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
    return False


def _children() -> dict[int, bool]:
    """The id of each child, and whether it is a zombie."""
    children, me = {}, os.fsencode(Path("/proc/self").readlink())
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It has ended.
            status = _STATUS.search((entry / "status").read_bytes())
            if status and status["parent"] == me:
                children[int(status["pid"])] = status["state"] == b"Z"
    return children


def _held_by_python() -> set[int | None]:
    """The children whose status an object of `subprocess` or `multiprocessing` has yet to read."""
    # Not isinstance, which would make a lazy object evaluate itself.
    started = [vars(item) for item in gc.get_objects() if issubclass(type(item), subprocess.Popen)]
    held = {fields.get("pid") for fields in started if fields.get("returncode") is None}
    return held | {child.pid for child in multiprocessing.active_children()}
