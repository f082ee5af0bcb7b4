"""Signals, log records and traces, from real workers."""

import subprocess
import sys

from django.db import transaction
from opentelemetry import baggage, context
from opentelemetry.sdk.trace import TracerProvider

from django_leasejobs import signals
from django_leasejobs.models import Job, Total
from tests.monitoring.helpers import change
from tests.support.waiting import wait_for
from tests.support.workers import ROOT, environment
from tests.testapp.jobs import basics, watched

OBSERVED = {"LEASEJOBS": {"IMPORTS": ["tests.monitoring.observers"]}}


def test_enqueued_is_sent_after_the_commit_for_each_new_job(transactional_db):
    heard = []

    def hear(job, **unused):
        heard.append(job)

    signals.job_enqueued.connect(hear)
    try:
        with transaction.atomic():
            basics.noop.enqueue()
            transaction.set_rollback(True)
        with transaction.atomic():
            basics.keyed.enqueue(1), basics.keyed.enqueue(1)
            basics.keyed.enqueue_many({"account": n} for n in (1, 2, 3))
            assert heard == []
    finally:
        signals.job_enqueued.disconnect(hear)
    assert sorted(heard, key=lambda job: job.id) == [
        signals.JobInfo(job.pk, basics.keyed.name, "default", 0)
        for job in Job.objects.order_by("id")
    ]
    assert len(heard) == 3


def test_each_step_sends_its_signal_and_a_broken_receiver_changes_nothing(workers, events):
    good, bad = watched.chatty.enqueue("x"), watched.chatty.enqueue("x", fail=True)
    workers.burst(settings=OBSERVED)

    def story(job):
        return [(event.name, event["attempt"]) for event in events.all(id=job.pk)]

    assert story(good) == [("job_started", 1), ("job_succeeded", 1)]
    assert story(bad) == [
        *[(name, n) for n in (1, 2) for name in ("job_started", "job_failed")],
        ("job_dead_lettered", 2),
    ]
    assert events.all("job_succeeded", result="'sent'", handler=good.name, queue="default")
    assert events.all("job_failed", exception="ValueError('no such account')")
    assert "no such account" in events.all("job_dead_lettered")[0]["error"]
    assert list(Job.objects.order_by("id").values_list("state", flat=True)) == ["done", "dead"]


def test_a_worker_that_wakes_too_late_signals_and_counts_its_lost_lease(workers, events):
    job = basics.gated.enqueue()
    sleeper = workers.start("--lease=2", settings=OBSERVED)
    events.wait_for("started", attempt=1)
    sleeper.freeze()
    workers.start("--lease=2")
    events.wait_for("started", attempt=2)
    sleeper.thaw()
    assert events.wait_for("lease_lost", id=job.pk)["attempt"] == 1
    counted = Total.objects.filter(span="ever", measure__in=["expired", "lost"], value=1)
    wait_for(lambda: counted.count() == 2)


def test_every_record_says_which_job_it_is_about_and_none_holds_its_arguments(workers):
    job = watched.chatty.using(queue="mail").enqueue("hunter2", fail=True)
    layout = "[%(job_id)s %(job_name)s %(job_queue)s %(job_attempt)s] %(name)s: %(message)s"
    logging = {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"jobs": {"format": layout}},
        "handlers": {"out": {"class": "logging.StreamHandler", "formatter": "jobs"}},
        "root": {"handlers": ["out"]},
    }
    output = workers.burst(settings={"LOGGING": logging}).output
    for attempt in (1, 2):
        tag = f"[{job.pk} {job.name} mail {attempt}]"
        assert f"{tag} shop: from the handler" in output
        assert f"{tag} django_leasejobs: {job.name} #{job.pk}" in output
    assert "[None None None None] django_leasejobs: Worker" in output
    assert "hunter2" not in output
    assert "Logging error" not in output


def test_each_attempts_span_links_to_the_request_that_enqueued_the_job(workers, events):
    attached = context.attach(baggage.set_baggage("user", "kim"))
    with TracerProvider().get_tracer("shop").start_as_current_span("POST /orders") as request:
        flaky, snoozer = basics.flaky.enqueue(1), basics.snooze.enqueue(1)
        basics.noop.enqueue_many([{}])
    context.detach(attached)
    untraced = basics.echo.enqueue(1)
    garbled = change(basics.mark.enqueue(1), meta={"trace": {"traceparent": 5}})
    assert Job.objects.get(pk=flaky.pk).meta["trace"].keys() == {"traceparent"}
    assert Job.objects.get(pk=untraced.pk).meta is None
    workers.burst(settings=OBSERVED)

    def spans(name):
        return [(s["links"], s["status"], s["exceptions"]) for s in events.all("span", title=name)]

    origin = [[request.get_span_context().trace_id, request.get_span_context().span_id]]
    assert spans(flaky.name) == [(origin, "ERROR", ["ConnectionError"]), (origin, "UNSET", [])]
    assert spans(snoozer.name)[0] == spans(basics.noop.name)[0] == (origin, "UNSET", [])
    assert spans(untraced.name) == spans(garbled.name) == [([], "UNSET", [])]
    last = events.all("span", title=flaky.name, root=True)[-1]
    assert (last["messaging.message.id"], last["leasejobs.attempt"]) == (str(flaky.pk), 2)
    assert (last["messaging.system"], last["messaging.operation.name"]) == ("leasejobs", "process")


def test_unused_extras_are_never_imported(transactional_db):
    script = """if True:
        import sys, django
        django.setup()
        from django.test import Client
        from django_leasejobs.testing import drain
        from tests.testapp.jobs import basics
        job = basics.noop.enqueue()
        drain()
        job.refresh_from_db()
        print(job.state, Client(SERVER_NAME="localhost").get("/leasejobs/health/").status_code)
        print({"opentelemetry", "prometheus_client", "sentry_sdk"} & set(sys.modules))"""
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=ROOT, env=environment(), text=True, timeout=60
    )
    assert output.split() == ["done", "200", "set()"]


def test_unused_signals_and_tracing_do_no_work_for_a_job(transactional_db):
    script = """if True:
        import django, opentelemetry.trace
        django.setup()
        from django_leasejobs import signals
        from django_leasejobs.observing import opentelemetry as tracing
        from django_leasejobs.models import Job
        from django_leasejobs.testing import drain
        from tests.testapp.jobs import basics
        signals.JobInfo = tracing._links = tracing._propagator = None
        basics.noop.enqueue(), basics.noop.enqueue_many([{}]), basics.flaky.enqueue(1)
        drain(follow_retries=True)
        print(Job.objects.filter(state="done", meta=None).count())"""
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=ROOT, env=environment(), text=True, timeout=60
    )
    assert output.split() == ["3"]
