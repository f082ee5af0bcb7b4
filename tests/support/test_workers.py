"""The `workers` and `events` fixtures, on a script that has a worker's shape."""

import signal

import psutil
import pytest

from tests.testapp.models import Effect

SCRIPT = """
import subprocess
from django.conf import settings
from tests.support.events import emit, gate
from tests.testapp.models import Effect

child = subprocess.Popen(["sleep", "600"], start_new_session=True)
emit("started", child=child.pid)
gate("write")
Effect.objects.create(label=settings.LABEL)
"""


@pytest.fixture
def script(workers, events):
    process = workers.manage("shell", "--command", SCRIPT, settings={"LABEL": "given"})
    assert events.wait_for("started").pid == process.pid
    return process


def test_process_shares_the_database_and_its_orphans_are_ended(script, events):
    assert script.runner_pids() == [events.wait_for("started")["child"]]
    assert not Effect.objects.exists()
    events.open("write")
    assert script.wait() == 0
    assert Effect.objects.get().label == "given"
    [orphan] = script.processes()
    script.kill()
    assert not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE


def test_freezing_reaches_children_in_other_sessions(script):
    script.freeze()
    assert [process.status() for process in script.processes()] == [psutil.STATUS_STOPPED] * 2
    script.thaw()
    assert psutil.STATUS_STOPPED not in [process.status() for process in script.processes()]
    script.signal_group(signal.SIGTERM)
    with pytest.raises(AssertionError, match="ended with status -15"):
        script.wait_for_output("never printed")
