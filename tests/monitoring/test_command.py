"""manage.py leasejobs."""

import json
import re
import signal
from datetime import timedelta

import pytest
from django.db import connection

from django_leasejobs import actions, batch
from django_leasejobs.core import registry
from django_leasejobs.management.commands import leasejobs as command
from django_leasejobs.management.commands import runjobs
from django_leasejobs.models import Batch, DeadLetter, Job, Queue, Schedule
from tests.monitoring.helpers import (
    HOUR,
    ago,
    change,
    dead,
    leased,
    leasejobs,
    schedule_row,
    waited,
    worker_row,
)
from tests.testapp.jobs import basics, watched


def test_run_is_a_worker_and_status_watches_its_progress(workers):
    watched.half_done.enqueue()
    worker = workers.manage("leasejobs", "run", "--queues=default", "--lease=2", "-v", "1")
    worker.wait_for_output("is ready")
    watcher = workers.manage("leasejobs", "status", "--watch", "0.5")
    watcher.wait_for_output("500 of 1,000 (50%)", count=2)
    watcher.signal(signal.SIGINT)
    assert watcher.wait() == 0
    assert "Traceback" not in watcher.output


def test_run_takes_every_flag_of_runjobs():
    theirs = vars(runjobs.Command().create_parser("", "").parse_args(["--burst", "-v2"]))
    ours = vars(command.Command().create_parser("", "").parse_args(["-v2", "run", "--burst"]))
    assert ours == theirs | {"subcommand": "run"}


def test_health_gives_an_exit_status(workers):
    waited(basics.noop.enqueue())
    basics.noop.using(queue="mail").enqueue()
    red = workers.manage("leasejobs", "health")
    green = workers.manage("leasejobs", "health", "--queue=mail", "-v0")
    assert (red.wait(), green.wait(), green.output) == (1, 0, "")
    assert "No live worker serves the queue “default”." in red.output
    assert leasejobs("health", "--check=schedules", "--json") == (
        0,
        '{"status": "ok", "failing": [], "problems": []}\n',
    )
    assert leasejobs("health", "--check=nope")[0] == 2


def test_health_points_out_a_queue_that_nothing_uses(db):
    warning = "No job, handler or worker uses the queue “defualt”. Did you mean 'default'?"
    assert leasejobs("health", "--queue=default,defualt", "-v0") == (0, f"Warning: {warning}\n")
    assert json.loads(leasejobs("health", "--queue=defualt", "--json")[1])["warnings"] == [warning]


def test_status_is_a_table_or_json(db):
    assert "No queue has any jobs.\n\nNo worker is live." in leasejobs("status")[1]
    waited(basics.noop.enqueue())
    schedule_row(next_run_at=ago(HOUR))
    actions.pause("mail")
    status, output = leasejobs("status")
    assert status == 0
    assert re.search(r"^default +60 min +1( +0){7}  FAILING$", output, re.MULTILINE)
    assert re.search(r"^mail +- .* paused$", output, re.MULTILINE)
    assert re.search(r"^nightly .* 60 min$", output, re.MULTILINE)
    data = json.loads(leasejobs("status", "--json")[1])
    assert data["health"]["failing"] == ["age", "schedules"]
    assert data["queues"][0]["ready"] == {"value": 1, "kind": "exact"}


def test_stored_text_cannot_drive_the_terminal(db):
    odd = "a\x1b[2J\r\n\x9b\u202eb"
    worker_row([odd], name=odd, version=odd)
    job = waited(basics.noop.enqueue(), name=odd, queue=odd, declined=odd)
    running = leased(basics.noop.enqueue(), name=odd, queue=odd, leased_by=odd)
    dead(change(basics.noop.enqueue(), name=odd), error=odd)
    for arguments in ("status", "health", "verify", "replay --dry-run"):
        output = leasejobs(*arguments.split())[1]
        assert r"a\x1b[2J\r\n" in output
        assert output.replace("\n", "").isprintable()
    for arguments in (["why", job.pk], ["why", running.pk], ["status", "--json"]):
        assert leasejobs(*arguments)[1].replace("\n", "").isprintable()


def test_why_takes_an_id_as_logs_write_it(db):
    job = basics.noop.enqueue()
    assert leasejobs("why", f"#{job.pk}")[1].splitlines() == [
        f"{job.name} #{job.pk} is ready in “default”.",
        "  No live worker serves the queue “default”.",
    ]
    assert json.loads(leasejobs("why", job.pk, "--json")[1])["reasons"][0]["code"] == "no_worker"
    assert "There is no job" in leasejobs("why", job.pk + 1)[1]
    assert "not a job's id" in leasejobs("why", 10**19)[1]


def test_pause_and_resume_point_out_a_typing_mistake(db):
    assert leasejobs("pause", "default") == (0, "Paused “default”.\n")
    assert "Did you mean 'default'?" in leasejobs("resume", "defualt")[1]
    output = leasejobs("pause", "default,", "defualt")[1]
    assert "“default” was paused already." in output
    assert "No job, handler or worker uses the queue “defualt”. Did you mean 'default'?" in output
    assert leasejobs("resume", "default", "defualt")[0] == 0
    assert not Queue.objects.exclude(paused_at=None)
    assert leasejobs("pause", " ") == (2, "Name a queue.")


@pytest.fixture
def letters(db):
    return [
        dead(basics.noop.enqueue(), 48 * HOUR, cause="aaa"),
        dead(basics.noop.using(queue="mail").enqueue(), 3 * HOUR, cause="bbb"),
        dead(change(watched.renamed.enqueue(1), name="watched.former_name"), 60, cause="bbb"),
    ]


@pytest.mark.parametrize(
    ("arguments", "replayed"),
    [
        (["--all"], [0, 1, 2]),
        (["#{0},{2}"], [0, 2]),
        (["--cause", " BBB"], [1, 2]),
        (["--cause=bbb", "--limit=1"], [1]),
        ([f"--handler={watched.renamed.name}"], [2]),
        (["--queue=mail"], [1]),
        (["--since=4 hours ago", "--until=10m"], [1]),
        (["--since={yesterday}"], [1, 2]),
        (["--since=2020-01-01", "--until={yesterday}"], [0]),
        (["--cause="], []),
    ],
)
def test_replay_does_what_its_dry_run_said(letters, arguments, replayed):
    ids, yesterday = [job.pk for job in letters], f"{ago(24 * HOUR):%Y-%m-%d %H:%M:%S} UTC"
    arguments = [argument.format(*ids, yesterday=yesterday) for argument in arguments]
    said = leasejobs("replay", "--dry-run", *arguments)[1]
    assert (f"Would replay {len(replayed)} job" if replayed else "No open dead letter") in said
    assert DeadLetter.objects.open().count() == 3
    assert leasejobs("replay", *arguments)[0] == 0
    assert {job.pk for job in Job.objects.filter(state="ready")} == {ids[n] for n in replayed}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Say what to replay"),
        (["--limit=1"], "Say what to replay"),
        (["{0}", "999999"], "No open dead letter for #999999, so nothing was replayed"),
        (["--since=2027"], "is not a time"),
        (["--since=2027-02-30"], "is not a time"),
        (["--all", "--spread=soon"], "is not a duration"),
        (["--all", "--trial=1", "--limit=2"], "--trial cannot go with"),
        (["--all", "--limit=-1"], "--limit must be a whole number"),
    ],
)
def test_replay_refuses_bad_input_and_changes_nothing(letters, arguments, message):
    status, output = leasejobs("replay", *(each.format(letters[0].pk) for each in arguments))
    assert status != 0
    assert message in output
    assert DeadLetter.objects.open().count() == 3


def test_replay_on_trial_begins_with_a_sample(letters):
    assert "has begun" in leasejobs("replay", "--cause=bbb", "--trial=1")[1]
    assert Job.objects.filter(state="ready").count() == 1
    assert "Another trial" in leasejobs("replay", "--cause=bbb", "--trial=1")[1]


def test_replay_shows_progress_and_spreads(db):
    basics.noop.enqueue_many([{}] * 1200)
    Job.objects.update(state="dead")
    now = ago(0)
    DeadLetter.objects.bulk_create(
        DeadLetter(job=job, token=1, died_at=now) for job in Job.objects.only("id")
    )
    assert leasejobs("replay", "--all", "--spread=3h")[1].splitlines() == [
        "Replayed 1,000 of 1,200",
        "Replayed 1,200 jobs, due over 3 h.",
    ]
    assert Job.objects.latest("run_at").run_at - now > timedelta(minutes=179)


def test_verify_passes_what_this_code_can_run(db):
    change(watched.renamed.enqueue(1, period="x"), name="watched.former_name")
    change(basics.noop.enqueue(), name="gone.away", state="done")
    schedule_row()
    assert leasejobs("verify") == (0, "This code can run every waiting job and every schedule.\n")
    dead(change(basics.noop.enqueue(), name="gone.away"))
    status, output = leasejobs("verify")
    assert status == 0
    assert "Warning: 1 dead job" in output
    assert leasejobs("verify", "--strict")[0] == 1


@pytest.mark.parametrize("with_garbage", [False, True])
def test_verify_lists_what_would_break(db, with_garbage):
    watched.renamed.enqueue_many({"account": n} for n in range(50))
    gone = change(basics.noop.using(delay=HOUR).enqueue(), name="gone.away")
    leased(basics.noop.enqueue(1), name="gone.away")
    keyword = change(watched.renamed.enqueue(1), args=[], kwargs={"acount": 1})
    extra = change(watched.renamed.enqueue(1), args=[1, 2, 3])
    schedule_row()
    Schedule.objects.filter(name="nightly").update(handler=watched.renamed.name)
    expected = {
        (2, gone.pk): "No handler is named 'gone.away'",
        (1, keyword.pk): "takes no argument 'acount'. Did you mean 'account'?",
        (1, extra.pk): "too many positional arguments",
        (1, None): "missing a required argument: 'account'",
    }
    if with_garbage:
        garbage = basics.noop.enqueue().pk
        connection.cursor().execute(f"UPDATE leasejobs_job SET kwargs = '{{' WHERE id = {garbage}")
        expected[1, garbage] = "cannot be read"
    status, output = leasejobs("verify", "--json")
    found = {
        (m["count"], m["job_id"]): m["error"] for m in json.loads(output.splitlines()[0])["misfits"]
    }
    assert (status, found.keys()) == (1, expected.keys())
    assert all(expected[key] in error for key, error in found.items())
    assert "Error: the schedule “nightly”" in leasejobs("verify")[1]


def test_why_says_what_a_dead_job_died_of_and_replay_takes_a_handlers_short_name(db):
    job = basics.noop.enqueue()
    dead(job)
    assert DeadLetter.objects.get().error in leasejobs("why", job.pk)[1]
    assert "1 job, due over 90 min" in leasejobs("replay", "--handler=noop", "--spread=1h30m")[1]


def test_verify_names_a_callback_whose_arguments_cannot_be_read(db):
    with batch(on_success=basics.echo.bind(timedelta(1))) as members:
        members.add(basics.noop.bind())
    stored = Batch.objects.get().on_success
    Batch.objects.update(on_success=stored | {"args": stored["args"].replace("timedelta", "eon")})
    status, output = leasejobs("verify")
    assert status == 1
    assert f"a callback of batch #{members.id}: {basics.echo.name}: the stored arguments" in output


def test_verify_looks_at_callbacks_and_at_a_schedules_times(db, monkeypatch):
    with batch(on_success=basics.echo.bind(1)) as members:
        members.add(basics.noop.bind())
    schedule_row()
    Schedule.objects.update(cron="nonsense", every=None)
    monkeypatch.delitem(registry._handlers, basics.echo.name)
    status, output = leasejobs("verify")
    assert status == 1
    assert f"a callback of batch #{members.id}: No handler is named" in output
    assert "the schedule “nightly”" in output
