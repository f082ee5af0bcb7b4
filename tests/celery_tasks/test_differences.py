"""What `leasejobs verify` says about the Celery app."""

import json
from io import StringIO

import pytest
from celery import Celery, bootsteps, signals
from django.core.management import CommandError, call_command
from kombu import Queue
from kombu.common import Broadcast

from django_leasejobs.celery import app as lookup


@pytest.fixture
def app(monkeypatch):
    app = Celery(broker="leasejobs://", backend="leasejobs://", set_as_current=False, fixups=[])
    app.conf.task_acks_late = True
    # Not `get_app`, which a module that is first imported in the test would keep for good.
    monkeypatch.setattr(lookup, "_named", lambda path: app)
    return app


def nothing():
    pass


def verify(*flags, fails=False):
    out = StringIO()
    if fails:
        with pytest.raises(CommandError, match="Celery app"):
            call_command("leasejobs", "verify", *flags, stdout=out)
    else:
        call_command("leasejobs", "verify", *flags, stdout=out)
    return out.getvalue()


def listed(**options):
    found = json.loads(verify("--json", **options)).get("celery", [])
    return {each["subject"]: each["level"] for each in found}


def test_an_app_that_works_as_in_celery_gets_no_line(app):
    app.conf.update(task_routes={"a": "b"}, timezone="Asia/Tokyo", worker_prefetch_multiplier=4)
    app.task(name="plain", shared=False)(nothing)
    assert listed() == {}


def test_each_changed_setting_that_does_nothing_is_listed_without_its_value(app):
    app.conf.update(
        worker_concurrency=8,
        broker_password="hunter2",
        broker_transport_options={"visibility_timeout": 5, "lowest_priority_first": True},
        result_expires=60,
        redis_max_connections=3,
        worker_timer_precision=2,
    )
    assert listed() == {
        "worker_concurrency": "warning",
        "broker_password": "note",
        "broker_transport_options visibility_timeout": "note",
        "result_expires": "note",
        "redis_max_connections": "note",
        "worker_timer_precision": "note",
    }
    text = verify("--strict", fails=True)
    assert "Error: Celery's worker_concurrency: It has no effect. Give runjobs --conc" in text
    assert "hunter2" not in text


def test_settings_are_found_under_a_namespace_and_under_their_old_names(app, settings):
    settings.CELERY_WORKER_POOL, settings.CELERYD_MAX_TASKS_PER_CHILD = "gevent", 5
    app.config_from_object("django.conf:settings", namespace="CELERY")
    assert "worker_pool" in listed()
    if app.conf.worker_max_tasks_per_child is None:
        pytest.skip("This Celery does not read old names under a namespace.")
    assert listed().keys() == {"worker_pool", "worker_max_tasks_per_child"}


def test_another_result_backend_keeps_its_settings(app):
    app.conf.update(result_backend="cache+memory://", result_expires=60)
    assert listed() == {}


def test_tasks_are_grouped_by_the_option_that_differs(app):
    for number in range(7):
        app.task(name=f"t{number}", shared=False, rate_limit="1/s")(nothing)
    app.task(name="early", shared=False, acks_late=False)(nothing)
    app.tasks["early"].priority = 9
    assert listed() == {
        "rate_limit of t0, t1, t2, t3, t4 and 2 more": "warning",
        "priority of early": "warning",
        "acks_late of early": "note",
    }


def test_what_cannot_run_fails_the_command(app):
    class Listener(bootsteps.ConsumerStep):
        name = "listener"

    def receive(**details):
        pass

    app.task(name="fast", shared=False, rate_limit="10 a second")(nothing)
    app.conf.task_queues = [Queue("celery"), Broadcast("everyone")]
    app.conf.beat_schedule = {"Gone": {"task": "gone", "schedule": 60}}
    app.steps["consumer"].add(Listener)
    signals.beat_init.connect(receive)
    try:
        found = listed(fails=True)
    finally:
        signals.beat_init.disconnect(receive)
    errors = {subject for subject, level in found.items() if level == "error"}
    assert errors == {"task fast", "queue everyone", "periodic task “Gone”", "bootstep listener"}
    assert found["signal beat_init"] == "warning"


def test_another_broker_is_listed_with_what_can_override_the_settings(app, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    text = verify()
    assert "Warning: Celery's broker_url: It is not leasejobs://" in text
    assert "Celery(broker=...)" in text
    assert "environment variable CELERY_BROKER_URL" in text
