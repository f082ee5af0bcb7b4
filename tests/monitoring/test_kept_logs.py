"""An attempt's log lines: which are kept, how they are bounded and masked, and where they show."""

import logging
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from django_leasejobs.core import default_output
from django_leasejobs.core.attempt_log import MAX_BYTES, MAX_LINES
from django_leasejobs.models import DeadLetter, Failure, Job
from django_leasejobs.store.prune import prune_jobs
from django_leasejobs.testing import drain
from django_leasejobs.values.secret_names import MASK
from tests.backend.project import BACKEND, tasks
from tests.support.console import ROOT, VIEW, staff, words
from tests.support.states import LONG_LEASE, fresh, reaches
from tests.testapp.jobs import logged

pytestmark = pytest.mark.django_db

_START = re.compile(
    r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}Z \w+ +tests\.testapp\.[\w.]+: ", re.MULTILINE
)


def messages(log):
    return _START.sub("", log).split("\n")


def logs_of(job):
    return list(job.history.order_by("id").values_list("log", flat=True))


def first_log(*args, **kwargs):
    job = logged.say.enqueue(*args, **kwargs)
    drain(follow_retries=True)
    return logs_of(job)[0]


def test_each_failure_has_the_lines_of_its_own_attempt():
    job, silent = logged.say.enqueue(["one {attempt}", "two {attempt}"]), logged.say.enqueue([])
    drain(follow_retries=True)
    assert [messages(log) for log in logs_of(job)] == [["one 1", "two 1"], ["one 2", "two 2"]]
    assert logs_of(silent) == [None, None]


def test_the_latest_lines_are_kept_with_a_count_of_the_others():
    assert messages(first_log(["line {n}"], times=MAX_LINES + 1000)) == [
        "[1,000 earlier lines were dropped]",
        *(f"line {n}" for n in range(1000, MAX_LINES + 1000)),
    ]


@pytest.mark.parametrize("letter", ["x", "\N{GRINNING FACE}", "\x1b"])
def test_long_lines_are_bounded_in_bytes(letter):
    log = first_log([letter * 20_000 + " end {n}"], times=30)
    note, *kept = messages(log)
    assert len(log.encode()) <= MAX_BYTES
    assert note == f"[{30 - len(kept)} earlier lines were dropped]"
    assert kept[-1].endswith(" end 29")
    assert "characters left out" in kept[-1]


def test_secrets_are_masked_before_they_are_stored():
    lines = ["trying {password} at postgres://app:fetched-elsewhere@db/shop"]
    assert messages(first_log(lines, password="correct-horse")) == [
        f"trying {MASK} at postgres://app:{MASK}@db/shop",
    ]


def test_a_message_cannot_pass_for_another_record():
    forged = "2027-01-01 00:00:00.000Z ERROR   tests.testapp.jobs: forged"
    assert messages(first_log([f"a\rb\n{forged}"])) == ["a\\rb", f"    {forged}"]


def test_a_traceback_is_kept_and_a_broken_record_costs_only_itself(monkeypatch):
    monkeypatch.setattr(logged.logger, "propagate", False)
    monkeypatch.setattr(logged.logger, "handlers", [logging.NullHandler()])
    job = logged.oddly.enqueue()
    drain(follow_retries=True)
    lines = messages(logs_of(job)[0])
    assert lines[:2] == ["(a message that cannot be formatted)", "caught"]
    assert lines[-1] == "    KeyError: 'key'"


def test_a_line_that_the_projects_filter_drops_is_not_kept(monkeypatch):
    monkeypatch.setattr(logged.logger, "filters", [lambda record: "private" not in record.msg])
    assert messages(first_log(["private", "public"])) == ["public"]


def test_a_success_keeps_its_lines_only_with_keep_logs():
    others = [logged.say.enqueue(["plain"], fail=False), logged.snoozer.enqueue()]
    with CaptureQueriesContext(connection) as queries:
        drain()
    assert not [query for query in queries if "SET log" in query["sql"]]
    assert [(fresh(job).log, logs_of(job)) for job in others] == [(None, [])] * 2
    plain, atomic = logged.kept.enqueue("sent"), logged.kept_atomically.enqueue("saved")
    drain()
    assert (messages(fresh(plain).log), fresh(plain).result) == (["sent"], 7)
    assert messages(fresh(atomic).log) == ["saved"]


def test_a_task_takes_keep_logs_from_its_backend(settings):
    settings.TASKS = {"default": {"BACKEND": BACKEND, "QUEUES": [], "OPTIONS": {"KEEP_LOGS": True}}}
    result = tasks.say.enqueue("from a task")
    drain()
    assert "from a task" in messages(Job.objects.get(pk=result.id).log)


def test_the_admin_shows_the_lines_as_text():
    dead, done = logged.say.enqueue(["<b>tried</b> {attempt}"]), logged.kept.enqueue("sent %")
    drain(follow_retries=True)
    client = staff(*VIEW)
    for page in (f"job/{dead.pk}", f"deadletter/{DeadLetter.objects.get().pk}"):
        text = words(client.get(f"{ROOT}{page}/change/", follow=True))
        assert "logged: <b>tried</b> 1" in text
        assert "logged: <b>tried</b> 2" in text
    assert "logged: sent %" in words(client.get(f"{ROOT}job/{done.pk}/change/", follow=True))


def test_lines_are_pruned_with_their_job():
    logged.say.enqueue(["tried"]), logged.kept.enqueue("sent")
    drain(follow_retries=True)
    DeadLetter.objects.update(resolution="discarded", closed_at="2020-01-01T00:00Z")
    assert prune_jobs(-60, 10) == 2
    assert not Failure.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_a_worker_keeps_and_prints_each_jobs_own_lines_even_if_its_runner_dies(workers, events):
    names = {"ann": logged.beside, "bob": logged.beside, "cy": logged.abeside, "di": logged.abeside}
    jobs = {name: handler.enqueue(name) for name, handler in names.items()}
    done = logged.kept.enqueue("sent")
    worker = workers.start(LONG_LEASE, "--grace=1")
    events.wait_for("started", count=4)
    events.open("finish")
    for name, job in jobs.items():
        reaches(job, "dead")
        assert messages(logs_of(job)[0]) == [f"{name} before", f"{name} after"]
        line = (
            rf"^[\d-]{{10}} [\d:]{{8}} INFO +{job.name} #{job.pk} {logged.__name__}: {name} after$"
        )
        assert len(re.findall(line, worker.output, re.MULTILINE)) == 1
    assert messages(reaches(done, "done").log) == ["sent"]

    hung = reaches(logged.hang.enqueue("correct-horse"), "dead")
    assert [messages(log) for log in logs_of(hung)] == [[f"waiting with {MASK}"]]
    crashed = logged.crash.using(delay=3600).enqueue()
    Job.objects.filter(pk=crashed.pk).update(apart=True, state="ready", run_at=hung.run_at)
    assert messages(logs_of(reaches(crashed, "dead"))[-1]) == ["about to crash"]


@pytest.mark.parametrize(
    ("given", "level"),
    [
        ({}, logging.INFO),
        ({"loggers": {"elsewhere": {}}}, logging.INFO),
        ({"root": {"level": "WARNING"}}, logging.NOTSET),
        ({"loggers": {"bakery.ovens": {"level": "ERROR"}}}, logging.NOTSET),
    ],
)
def test_a_handlers_package_logs_at_info_unless_logging_has_decided(
    settings, monkeypatch, given, level
):
    settings.LOGGING_CONFIG = None  # Django 6.1 would apply the setting to this process.
    settings.LOGGING = given
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root.manager, "loggerDict", {})
    for name, config in given.get("loggers", {}).items():
        logging.getLogger(name).setLevel(config.get("level", 0))
    default_output.show_info("bakery.jobs", verbosity=1)
    assert logging.getLogger("bakery").level == level


def test_a_checkpoints_secret_is_masked_though_the_lines_were_read_before_it_was_saved():
    job = logged.rotate.enqueue("QZ")
    drain(follow_retries=True)
    assert messages(logs_of(job)[0]) == [f"got {MASK}", f"saved {MASK}"] * 2
