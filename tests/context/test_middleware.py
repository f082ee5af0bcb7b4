"""A job runs in the context that enqueued it."""

import time
from datetime import UTC, timedelta
from datetime import timezone as fixed_zone

import pytest
from django.core import checks
from django.db import connection
from django.utils import timezone, translation
from structlog.contextvars import bound_contextvars

from django_leasejobs import actions, batch, signals
from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.models import DeadLetter, Job, Schedule
from django_leasejobs.monitoring import verification
from django_leasejobs.testing import DrainError, assert_enqueued, drain
from django_leasejobs.values import payloads
from tests.backend.project import TASKS
from tests.support.waiting import wait_for
from tests.testapp import tasks
from tests.testapp.context import SETTINGS, fault, having, request_id, tenant
from tests.testapp.jobs import scoped
from tests.testapp.models import Effect

pytestmark = pytest.mark.django_db

ACME = ["acme", "r1", "acme"]
NOBODY = [None, "none", None]


def in_acme(action):
    with having(tenant, "acme"), having(request_id, "r1"):
        return action()


def results(handler=scoped.look):
    return [job.result for job in Job.objects.filter(name=handler.name).order_by("pk")]


def stored_kwargs(table="leasejobs_job"):
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT kwargs FROM {table} ORDER BY id DESC")
        return cursor.fetchone()[0]


def open_batch():
    with batch(on_success=scoped.look, on_finish=scoped.look.bind()) as members:
        members.add(scoped.look.bind())
        members.add_many(scoped.look, [{}])


@pytest.mark.parametrize(
    ("enqueue", "count"),
    [
        (scoped.look.enqueue, 1),
        (lambda: scoped.look.enqueue_many([{}, {"n": 1}]), 2),
        (scoped.parent.enqueue, 1),
        (open_batch, 4),
    ],
)
def test_every_kind_of_job_inherits(enqueue, count):
    in_acme(enqueue)
    drain()
    assert results() == [ACME] * count
    assert set(Job.objects.values_list("scope", flat=True)) == {"acme"}


def test_an_async_handler_and_a_bound_job_inherit():
    in_acme(scoped.alook.bind).enqueue()
    drain()
    assert results(scoped.alook) == [ACME]


def test_a_task_and_its_signals_are_inside_the_context(settings):
    settings.TASKS, seen = TASKS, []

    def note(**kwargs):
        seen.append(tenant.get())

    watched = (signals.job_started, signals.job_succeeded, signals.job_failed)
    for signal in watched:
        signal.connect(note)
    try:
        result = in_acme(lambda: tasks.add.enqueue(1, b=2))
        in_acme(lambda: scoped.write.enqueue(fail=True))
        drain(follow_retries=True)
    finally:
        for signal in watched:
            signal.disconnect(note)
    result.refresh()
    assert (result.kwargs, result.return_value, seen) == ({"b": 2}, 3, ["acme"] * 4)


def test_an_older_job_runs_and_gets_nothing_from_the_test(settings):
    settings.LEASEJOBS = {}
    in_acme(scoped.look.enqueue)
    settings.LEASEJOBS = SETTINGS
    in_acme(drain)
    assert results() == [NOBODY]


def test_middleware_without_around_passes_its_value_on(settings):
    settings.LEASEJOBS = {"MIDDLEWARE": ["tests.testapp.context.ScopeOnly"]}
    in_acme(scoped.parent.enqueue)
    drain()
    assert results() == [[None, "none", "acme"]]


def test_a_schedule_keeps_the_context_in_which_it_was_made():
    handler = scoped.limited_by_tenant
    row = in_acme(lambda: Schedule.objects.create(name="s", handler=handler.name, every=60))
    with having(tenant, "bolt"):
        row.every = 120
        row.save()
        actions.run_schedule(row)
    assert payloads.needs_release_2(stored_kwargs("leasejobs_schedule"))
    drain()
    assert results(handler) == [ACME]
    assert Job.objects.get().limit_key.endswith("ACME")


def test_a_worker_that_lacks_the_middleware_leaves_the_job(settings):
    scoped.look.enqueue()
    job = in_acme(scoped.look.enqueue)
    settings.LEASEJOBS = SETTINGS | {"MIDDLEWARE": []}
    assert [(m.job_id, m.count) for m in verification.misfits()] == [(job.pk, 1)]
    with pytest.raises(DrainError, match=r"needs tests\.testapp\.context\.Tenant"):
        drain()
    job.refresh_from_db()
    assert (job.state, job.attempts) == ("blocked", 0)


@pytest.mark.parametrize("kwargs", [{}, {"n": 1}, {"$type": "v2"}, {"n": {"$type": "v2"}}])
def test_the_mark_for_this_release_changes_no_argument(kwargs):
    marked = payloads.for_release_2(text := payloads.encode(kwargs))
    assert (payloads.needs_release_2(text), payloads.needs_release_2(marked)) == (False, True)
    assert payloads.decode(payloads.for_release_2(marked)) == kwargs


def test_only_a_job_with_context_is_marked_and_it_is_still_found():
    scoped.look.enqueue(n=1)
    assert stored_kwargs() == '{"n":1}'
    job = in_acme(lambda: scoped.look.enqueue(n=2))
    assert payloads.needs_release_2(stored_kwargs())
    assert assert_enqueued(scoped.look, 2) == Job.objects.get(kwargs__n=2) == job


def test_a_replay_with_new_arguments_keeps_the_context():
    job = in_acme(lambda: scoped.bill.enqueue(invoice=1, fail=True))
    scoped.bill.enqueue(2)
    drain(follow_retries=True)
    with having(tenant, "bolt"):
        scoped.bill.enqueue(2)
        actions.replay(DeadLetter.objects.all(), kwargs={"invoice": 2})
    assert in_acme(lambda: scoped.bill.enqueue(2)).pk == job.pk
    Job.objects.exclude(pk=job.pk).delete()
    assert payloads.needs_release_2(stored_kwargs())
    drain()
    assert results(scoped.bill) == [ACME]


@pytest.mark.parametrize(
    ("variable", "value", "error", "text"),
    [
        (fault, "capture", LookupError, "in capture"),
        (request_id, {1}, InvalidArguments, "request_id: the captured value is a set"),
        (request_id, "x" * 20_000, InvalidArguments, "passes 16,384 bytes"),
        (tenant, "a\x1fb", InvalidOption, "scope from .*Tenant must be printable"),
    ],
    ids=["raises", "unstorable", "large", "scope"],
)
def test_a_failed_capture_refuses_the_enqueue(variable, value, error, text):
    with having(variable, value), pytest.raises(error, match=text):
        scoped.look.enqueue()
    assert not Job.objects.exists()


@pytest.mark.parametrize(
    ("when", "enqueue", "error", "writes"),
    [
        ("before", scoped.write.enqueue, "LookupError: before", 0),
        ("after", scoped.write.enqueue, "LookupError: after", 1),
        (None, lambda: scoped.write.enqueue(fail=True), "ValueError: in the handler", 1),
        ("after", lambda: scoped.write.enqueue(fail=True), "ValueError: in the handler", 1),
        ("after", scoped.write_atomically.enqueue, None, 1),
        ("rollback", scoped.write_atomically.enqueue, "LookupError: rollback", 0),
    ],
)
def test_the_first_error_before_the_commit_is_the_failure(when, enqueue, error, writes, caplog):
    with having(fault, when):
        job = enqueue()
    drain(follow_retries=True)
    job.refresh_from_db()
    assert [failure.error for failure in job.history.all()] == [error] * bool(error)
    assert (job.state, Effect.objects.count()) == ("dead" if error else "done", writes)
    assert error or "its middleware failed" in caplog.text


@pytest.mark.django_db(transaction=True)
def test_a_worker_restores_the_context_and_waits_for_around_to_end(workers, events):
    in_acme(scoped.alook.enqueue)
    in_acme(scoped.parent.enqueue)
    scoped.alook.enqueue()
    with having(fault, "slowly"):
        late = scoped.write.enqueue()
    workers.start("--concurrency=1", "--verbosity=2", settings={"LEASEJOBS": SETTINGS})
    events.wait_for("leaving")
    time.sleep(0.6)  # Longer than a worker lets a log handler hold a success back.
    events.open("leave")
    wait_for(lambda: not Job.objects.filter(finished_at=None).exists())
    assert (results(scoped.alook), results()) == ([ACME, NOBODY], [ACME])
    assert DeadLetter.objects.get(job=late).error == "LookupError: slowly"


@pytest.mark.parametrize(
    ("setting", "name", "text"),
    [
        ("MIDDLEWARE", "Missing", "cannot be imported"),
        ("MIDDLEWARE", "tenant", "not a class"),
        ("MIDDLEWARE", "Undecorated", "needs @contextmanager"),
        ("MIDDLEWARE", "Async", "capture() is async"),
        ("CONTEXT_VARS", "Tenant", "not a ContextVar"),
    ],
)
def test_a_wrong_entry_is_reported_at_start(settings, setting, name, text):
    settings.LEASEJOBS = {setting: [f"tests.testapp.context.{name}"]}
    (problem,) = [p for p in checks.run_checks(tags=["leasejobs"]) if p.id == "leasejobs.E050"]
    assert text in problem.msg


def test_a_job_has_the_language_and_time_zone(settings):
    settings.LEASEJOBS = {"MIDDLEWARE": ["django_leasejobs.contrib.locale.LocaleMiddleware"]}
    for language, zone in ("de", "Asia/Tokyo"), (None, fixed_zone(timedelta(hours=2))):
        with translation.override(language), timezone.override(zone):
            scoped.locale.enqueue()
    assert scoped.locale.enqueue().meta is None
    with translation.override("fr"), timezone.override(UTC):
        drain()
        assert translation.get_language() == "fr"
    defaults = [settings.LANGUAGE_CODE, settings.TIME_ZONE]
    assert results(scoped.locale) == [["de", "Asia/Tokyo"], [None, "Etc/GMT-2"], defaults]


def test_any_log_context_reaches_a_job_and_its_children(settings):
    settings.LEASEJOBS = {"MIDDLEWARE": ["django_leasejobs.contrib.structlog.StructlogMiddleware"]}
    bulky = {f"part{n}": "x" * 900 for n in range(30)}
    with bound_contextvars(**bulky):
        scoped.look.enqueue()
    with bound_contextvars(request_id="r1", roles={"admin"}):
        parent = scoped.log_context.enqueue(child=True)
    drain()
    shared = {"request_id": "r1", "roles": "{'admin'}", "job_name": parent.name, "job_attempt": 1}
    assert results(scoped.log_context) == [
        shared | {"job_id": parent.pk},
        shared | {"job_id": parent.pk + 1, "parent_job_id": parent.pk},
    ]
