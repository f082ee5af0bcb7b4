"""A project whose code misbehaves around its jobs. MEDDLE says where, and HOW in what way.

Only a worker that is told to imports it.
"""

import ctypes
import logging
import os
import sys

from django_leasejobs import job, signals
from tests.support.events import emit, gate, is_open


def misbehave(*args, **kwargs):
    if is_open("behave"):
        return
    emit("meddled")
    match os.environ["HOW"]:
        case "hang":
            gate("behave")
        case "hold the GIL":
            while not is_open("behave"):
                ctypes.PyDLL(None).sleep(5)
        case "exit":
            os._exit(7)


class Handler(logging.Handler):
    def emit(self, record):
        misbehave()


def an_hour(failures):
    misbehave()
    return 3600


@job(name="meddling.crash", backoff=an_hour, timeout=0.2)
def hang_until_killed():
    gate("never")


@job(name="meddling.fail", backoff=an_hour, timeout=1)
def fail():
    raise ValueError("no")


@job(name="meddling.limited", max_running=1)
def limited():
    pass


@job(name="meddling.quick", max_attempts=1, timeout=1)
def quick():
    return "returned"


where = os.environ.get("MEDDLE", "")
if where == "log":
    logging.basicConfig()
    logging.getLogger().addHandler(Handler(logging.ERROR))
elif where == "start" and "leasejobs-project" in sys.orig_argv:
    raise ImportError("No module named 'just_deployed'")
elif hasattr(signals, where):
    getattr(signals, where).connect(misbehave)
