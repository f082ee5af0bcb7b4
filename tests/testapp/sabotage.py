"""Breaks the worker that names it in IMPORTS, while the matching gate is open."""

import sys

from django_leasejobs.store import workers
from tests.support.events import emit, gate, is_open


def _break_the_loop(*args, **kwargs):
    if is_open("break the loop"):
        raise RuntimeError("a fault in the loop")
    if is_open("stall the loop"):
        emit("stalling")
        gate("go on")
    return _heartbeat(*args, **kwargs)


_heartbeat, workers.heartbeat = workers.heartbeat, _break_the_loop
if is_open("break imports") and {"leasejobs-runner", "leasejobs-project"} & set(sys.orig_argv):
    if "leasejobs-runner" in sys.orig_argv:
        emit("failed to start")
    raise ImportError("No module named 'just_deployed'")
