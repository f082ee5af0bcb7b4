"""`schedule()`, and how declarations reach their rows through deploys."""

import os
import subprocess
import sys
from datetime import timedelta

import pytest
from django.core import checks
from django.core.exceptions import ValidationError
from django.core.management.sql import emit_post_migrate_signal
from django.db import connection

from django_leasejobs import schedule, schedules
from django_leasejobs.db import clock
from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.models import Job, Schedule, Worker
from django_leasejobs.schedules import actions, declarations, sync_rows
from django_leasejobs.store import workers
from django_leasejobs.testing import drain
from tests.schedules.helpers import DAY, HOUR, T0, change, fire, fired, history, make
from tests.support.workers import ROOT
from tests.testapp.jobs import basics, recurring

pytestmark = pytest.mark.django_db

OLD, NEW = {"cron": "0 3 1 1 *"}, {"cron": "0 4 1 1 *"}


@pytest.fixture(autouse=True)
def _no_declarations(monkeypatch):
    monkeypatch.setattr(declarations, "_declared", {})
    monkeypatch.setattr(sync_rows, "_started", set())


def look(worker, code):
    """Let a live worker, or `migrate` if it is "", look with code that declares this, or None."""
    declarations._declared.clear()
    if code is not None:
        schedule("s", basics.noop, **code)
    if worker:
        names = '["s"]' if code is not None else "[]"
        workers.heartbeat(workers.WorkerInfo(worker, "h", 1, "1", None, "[]", names, 1, 1), 30)
    schedules.sync(worker)
    return Schedule.objects.filter(name="s").first()


def end(worker, ago=HOUR):
    Worker.objects.filter(name=worker).update(expires_at=clock() - ago)


def stored():
    return list(Schedule.objects.values())


def test_declaring_needs_neither_settings_nor_setup():
    code = """
from django_leasejobs import job, schedule, schedules
schedule("early", job(lambda n: n, name="f"), cron="@daily", args=[1])
print(schedules.declared_names())"""
    env = {k: v for k, v in os.environ.items() if k != "DJANGO_SETTINGS_MODULE"}
    output = subprocess.check_output([sys.executable, "-c", code], env=env, cwd=ROOT, text=True)
    assert output == "['early']\n"


@pytest.mark.parametrize(
    ("handler", "options", "kind", "text"),
    [
        (basics.noop, {}, InvalidOption, "Give cron"),
        (basics.noop, {"cron": "0 0 30 feb *"}, InvalidOption, "day 30 never occurs"),
        (basics.noop, {"every": 5, "timezone": "PST"}, InvalidOption, "America/Los_Angeles"),
        (basics.noop, {"every": 5, "catch_up": True}, InvalidOption, "catch_up must be"),
        (basics.noop.func, {"every": 5}, InvalidOption, "not a handler"),
        (basics.noop.bind(), {"every": 5}, InvalidOption, "not a handler"),
        (recurring.report, {"every": 5}, InvalidArguments, "account"),
        (recurring.report, {"every": 5, "args": "acme"}, InvalidArguments, "must be a list"),
    ],
)
def test_a_bad_declaration_is_refused_where_it_stands(handler, options, kind, text):
    with pytest.raises(kind, match=f"^Schedule 's': .*{text}"):
        schedule("s", handler, **options)
    assert schedules.declared_names() == []


def test_a_name_may_be_declared_again_only_in_the_same_way():
    schedule("s", basics.noop, every=60)
    schedule(" s", basics.noop, every=timedelta(minutes=1))
    with pytest.raises(InvalidOption, match="declared twice"):
        schedule("s", basics.noop, every=61)


def test_a_name_may_have_spaces_and_commas():
    schedule(" Add  2,\xa03\n", basics.noop, every=3600)
    drain(now=HOUR)
    assert Schedule.objects.get(name="Add 2, 3").last_job.state == "done"


def test_the_system_check_finds_what_only_settings_reveal(settings):
    schedule("s", basics.noop, every=60)
    settings.TIME_ZONE = "EDT"
    [message] = checks.run_checks(tags=["leasejobs"])
    assert (message.id, "Give a timezone" in message.msg) == ("leasejobs.E005", True)


def test_a_task_can_be_scheduled(settings):
    settings.TASKS = {
        "default": {"BACKEND": "django_leasejobs.backend.LeaseJobsBackend", "QUEUES": []},
        "patient": {"BACKEND": "django_leasejobs.backend.LeaseJobsBackend"},
    }
    from tests.testapp import tasks

    with pytest.raises(InvalidArguments, match="plain JSON"):
        schedule("s", tasks.add, every=3600, args=[T0])
    schedule("s", tasks.add.using(priority=3), every=3600, args=[1, 2])
    drain(now=HOUR)
    assert Job.objects.values_list("state", "priority", "result").get() == ("done", 3, 3)


def test_a_new_schedule_does_not_fire_for_the_past_and_a_changed_one_takes_its_times_at_once():
    row = look("a", OLD | {"catch_up": "all"})
    fire()
    assert (row.declared, fired(), row.next_run_at.hour) == (True, [], 3)
    assert look("b", NEW).next_run_at.hour == 4


def test_a_deploy_that_keeps_the_times_keeps_what_is_due():
    change(look("a", {"every": 3600}), next_run_at=T0)
    look("b", {"every": 3600, "args": [1]})
    fire(T0)
    assert Job.objects.get().args == [1]


def test_a_pause_survives_changes_retirement_and_return():
    actions.pause(look("a", OLD))
    end("a")
    assert look("b", None).retired
    row = look("c", NEW)
    assert (row.paused, row.retired, row.next_run_at) == (True, False, None)
    actions.resume(row)
    assert look("c", NEW).next_run_at.hour == 4


@pytest.mark.parametrize("migrated", [True, False])
def test_old_and_new_workers_do_not_make_the_row_flap(migrated):
    look("old", OLD)
    if migrated:
        look("", NEW)
        assert look("old", OLD).cron == look("old-restarted", OLD).cron == NEW["cron"]
    assert look("new", NEW).cron == NEW["cron"]
    before = stored()
    for worker, code in [("old", OLD), ("old-2", OLD), ("", OLD), ("older", None), ("new", NEW)]:
        look(worker, code)
        assert stored() == before


def test_a_rollback_takes_effect_once_the_new_workers_are_gone():
    look("old", OLD)
    look("new", NEW)
    end("new", ago=timedelta(seconds=1))
    assert look("old", OLD).cron == NEW["cron"], "It may only be restarting."
    end("new")
    assert look("old", OLD).next_run_at.hour == 3
    assert look("new-again", NEW).next_run_at.hour == 4


def test_an_old_worker_leaves_alone_what_migrate_wrote_until_no_new_worker_has_come():
    row = look("", NEW)
    assert not look("old", None).retired
    change(row, declaration=row.declaration | {"written_at": (clock() - HOUR).timestamp()})
    assert look("old", None).retired


def test_a_schedule_retires_only_when_no_live_worker_declares_it():
    make("at-run-time", since=T0)
    change(look("old", OLD), next_run_at=T0)
    assert not look("new", None).retired
    end("old")
    assert not look("", None).retired
    assert look("new", None).retired
    assert [row.name for row in Schedule.objects.overdue()] == ["at-run-time"]
    fire()
    assert fired() == []


@pytest.mark.parametrize(("away", "outcome"), [(timedelta(), "fired"), (DAY, "retired")])
def test_a_schedule_that_returns_catches_up_only_after_a_short_absence(away, outcome):
    code = {"cron": "@yearly", "catch_up": "all"}
    change(look("a", code), next_run_at=T0)
    end("a")
    change(look("b", None), retired_at=clock() - away)
    row = look("c", code)
    fire()
    assert [record[:2] for record in history(row)] == [(outcome, T0.replace(2022, 1, 1))]


def test_a_declared_row_refuses_edits_and_is_restored_if_they_are_forced():
    row = look("a", OLD)
    row.full_clean()
    row.cron = "@daily"
    for way_in in (row.full_clean, row.save):
        with pytest.raises(ValidationError, match="declared in code"):
            way_in()
    change(row, cron="@daily")
    assert look("a", OLD).cron == OLD["cron"]
    row.delete()
    assert look("a", OLD).cron == OLD["cron"]


def test_code_takes_over_a_row_of_the_same_name(caplog):
    row = make()
    assert (look("a", OLD).pk, look("a", OLD).declared) == (row.pk, True)
    assert caplog.text.count("made at run time") == 1


def test_a_starting_worker_tries_broken_schedules_at_once():
    row = change(make(since=T0), handler="gone")
    fire()
    change(row, handler=basics.noop.name)
    look("new", None)
    fire()
    assert len(fired()) == 1


def test_a_look_that_finds_nothing_new_is_cheap(django_assert_num_queries):
    look("a", None)
    with django_assert_num_queries(1):
        assert schedules.sync("a") == 30
    look("b", OLD)
    with django_assert_num_queries(3):
        assert schedules.sync("b") == pytest.approx(30)


@pytest.mark.django_db(databases=["default", "other"])
def test_migrate_writes_declarations_on_the_jobs_database_only(settings):
    settings.LEASEJOBS = {"DATABASE": "other"}
    schedule("s", basics.noop, every=3600)
    emit_post_migrate_signal(0, False, "default")
    assert not Schedule.objects.exists()
    emit_post_migrate_signal(0, False, "other")
    make("row")
    fire(clock() + HOUR)
    assert (Schedule.objects.count(), Job.objects.count()) == (2, 2)
    assert not Schedule.objects.using("default").exists()


@pytest.mark.parametrize("undone", ["RENAME TO elsewhere", "RENAME COLUMN overlap TO former"])
def test_a_partial_migration_is_left_alone(undone):
    schedule("s", basics.noop, every=3600)
    with connection.cursor() as cursor:
        cursor.execute(f"ALTER TABLE leasejobs_schedule {undone}")
        emit_post_migrate_signal(0, False, "default")
        cursor.execute(
            f"SELECT count(*) FROM {'elsewhere' if 'elsewhere' in undone else 'leasejobs_schedule'}"
        )
        assert cursor.fetchone() == (0,)
