"""`revoke` and `inspect`, and the signals and bootsteps of a worker."""

import asyncio
import signal

import pytest
from celery import chain, group
from celery.exceptions import TaskRevokedError

from django_leasejobs.models import Job
from django_leasejobs.testing import drain
from tests.support.waiting import wait_for
from tests.testapp import celery_app as shop
from tests.testapp.celery_app import app, calls, echo

WITH_LIFECYCLE = {"LEASEJOBS": {"CELERY_APP": "tests.testapp.celery_lifecycle.app"}}


def test_a_revoked_task_never_runs():
    now, later, kept = echo.delay(1), echo.apply_async([2], countdown=60), echo.delay(3)
    members = group(echo.s(4), echo.s(5)).delay()
    now.revoke()
    app.control.revoke([later.id])
    members.revoke()
    drain(now=120)
    assert calls == [3]
    assert [each.state for each in (now, later, *members.results)] == ["REVOKED"] * 4
    with pytest.raises(TaskRevokedError):
        now.get()
    kept.revoke(terminate=True)
    assert app.AsyncResult(kept.id).get() == 3


def test_a_step_of_a_chain_can_be_revoked_before_it_has_a_job():
    last = chain(echo.si(1), echo.si(2), echo.si(3)).delay()
    last.parent.revoke()
    drain()
    assert calls == [1]
    assert last.parent.state == "REVOKED"


def test_a_task_that_is_revoked_while_it_runs_does_not_retry(monkeypatch):
    def retry(**options):
        app.control.revoke(task.request.id)
        return type(task).retry(task, **options)

    task = app.tasks["shop.retrying"]
    monkeypatch.setattr(task, "retry", retry)
    result = task.delay(0, 2)
    drain(advance=600, follow_retries=True, schedules=False)
    assert (calls, result.state) == ([(0, 0)], "REVOKED")


def test_a_replayed_task_does_not_get_its_old_expiry_back_by_retrying():
    result = shop.retrying.apply_async([0, 1], expires=100)
    Job.objects.update(expires_at=None)  # As a replay leaves it.
    drain(now=0, follow_retries=True, schedules=False)
    assert (Job.objects.get().expires_at, result.state) == (None, "SUCCESS")


def test_async_code_can_revoke_and_inspect_as_it_could_with_a_broker(transactional_db):
    async def view():
        result = echo.delay(1)
        result.revoke()
        return result.state, app.control.inspect().active()

    assert asyncio.run(view()) == ("REVOKED", None)


def test_without_a_worker_nobody_answers():
    assert (app.control.inspect().ping(), app.control.ping()) == (None, [])


def test_a_command_that_has_no_meaning_here_says_what_to_do():
    with pytest.raises(NotImplementedError, match="leasejobs pause"):
        app.control.cancel_consumer("mail")
    with pytest.raises(NotImplementedError, match="Cancel the waiting jobs"):
        app.control.purge()


def test_a_real_worker_is_inspected_terminates_a_task_and_has_celerys_lifecycle(workers, events):
    running, later = shop.gated.delay(7), echo.apply_async([8], countdown=3600)
    worker = workers.start("--grace=600", settings=WITH_LIFECYCLE)
    runner = events.wait_for("started", value=7).pid

    inspect = app.control.inspect()
    [(node, pong)] = inspect.ping().items()
    assert (pong, app.control.ping([node])) == ({"ok": "pong"}, [{node: pong}])
    assert app.control.inspect(["celery@elsewhere"]).ping() is None
    assert "shop.gated" in inspect.registered()[node]
    [active] = [each for each in inspect.active()[node] if each["name"] == "shop.gated"]
    assert (active["id"], active["args"], active["hostname"]) == (running.id, [7], node)
    assert [each["request"]["id"] for each in inspect.scheduled()[node]] == [later.id]

    running.revoke(terminate=True)
    wait_for(lambda: Job.objects.get(task_id=running.id).state == "cancelled")
    with pytest.raises(TaskRevokedError):
        running.get(timeout=10)
    events.wait_for("reported", value="beat")
    events.wait_for("tick")
    app.send_task("shop.chatty")
    events.wait_for("logged")
    worker.signal(signal.SIGTERM)
    assert worker.wait() == 0

    told = events.all("lifecycle")
    set_up = ["celeryd_init", "worker_init", "after_setup_logger", "celeryd_after_setup"]
    [main] = [each.pid for each in told if each.data["step"] == "worker_ready"]
    assert [each.data["step"] for each in told if each.pid == runner] == [
        *set_up,
        *("worker_process_init", "worker_process_shutdown"),
    ]
    assert [each.data["step"] for each in told if each.pid == main] == [
        *set_up,
        *("start Exporter", "start Announcer", "worker_ready"),
        *("worker_shutting_down", "stop Announcer", "stop Exporter", "worker_shutdown"),
    ]
    assert "Broken did not start" in worker.output
    for line in ("Through Celery's logger.", "Through a plain logger."):
        assert worker.output.count(line) == 1
