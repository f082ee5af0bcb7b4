"""Breaks the worker that names it in IMPORTS, while the matching gate is open."""

import logging
import sys

from tests.support.events import emit, is_open


def _break_the_loop(record):
    if is_open("break the loop"):
        raise RuntimeError("a fault in the loop")
    return True


if "leasejobs-runner" not in sys.orig_argv:
    logging.getLogger("django_leasejobs").addFilter(_break_the_loop)
elif is_open("break imports"):
    emit("failed to start")
    raise ImportError("No module named 'just_deployed'")
