"""A worker that adopts orphans, as the first process of a container does."""

import sys

import psutil
import pytest

from tests.support.states import reaches
from tests.support.waiting import wait_for
from tests.testapp.jobs import startup

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

SUBREAPER = """
import ctypes, subprocess, sys, threading
from django.core.management import execute_from_command_line
from tests.support.events import emit, gate

def run_own_child():
    gate("start own child")
    child = subprocess.Popen(["sh", "-c", "exit 5"], start_new_session=True)
    emit("own child", child=child.pid)
    gate("ask")
    emit("own status", status=child.wait())

if not {"leasejobs-runner", "leasejobs-project"} & set(sys.orig_argv):
    assert ctypes.CDLL(None).prctl(36, 1, 0, 0, 0) == 0  # PR_SET_CHILD_SUBREAPER
    threading.Thread(target=run_own_child, daemon=True).start()
execute_from_command_line()
"""


def test_orphans_are_reaped_and_the_workers_own_children_keep_their_status(workers, events):
    worker = workers.start(program=["-c", SUBREAPER])
    events.open("start own child")
    own = psutil.Process(events.wait_for("own child")["child"])
    wait_for(lambda: own.status() == psutil.STATUS_ZOMBIE)
    orphans = reaches(startup.leave_orphans.enqueue(20), "done").result
    assert [psutil.Process(pid).ppid() for pid in orphans] == [worker.pid] * 20
    for pid in orphans:
        psutil.Process(pid).kill()
    wait_for(lambda: not any(map(psutil.pid_exists, orphans)))
    events.open("ask")
    assert events.wait_for("own status")["status"] == 5
    reaches(startup.exit_with.enqueue(3), "dead")
    assert "exited with status 3" in worker.output
