"""What release 1 stored opens whole. freeze.py made the dumps, and shop/writing.py tells how."""

import hashlib
import json

import pytest

from tests.support.workers import ROOT

from .project import FROZEN


@pytest.fixture
def frozen(project):
    """Load release 1's database, migrate it, and return what release 1 read in it."""
    project.load((FROZEN / f"{project.vendor}.sql").read_text(encoding="utf-8"))
    assert project.sql("SELECT app, name FROM django_migrations") == [
        ("django_leasejobs", "0001_initial")
    ]
    project.manage("migrate")
    return json.loads((FROZEN / f"{project.vendor}.json").read_text(encoding="utf-8"))


def rows(reading, kind):
    return {int(key.split()[1]): row for key, row in reading.items() if key.startswith(f"{kind} ")}


def test_the_first_migration_never_changes():
    text = (ROOT / "django_leasejobs" / "migrations" / "0001_initial.py").read_bytes()
    wanted = "84367077766d11a33e670518e4fad1c98b467e825a17965e9d47a97e538482dd"
    assert hashlib.sha256(text).hexdigest() == wanted


def test_a_database_of_release_1_reads_the_same_and_holds_its_keys(project, frozen):
    ids = frozen.pop("ids")
    states = {job["state"] for job in rows(frozen, "job").values()}
    assert states == {"scheduled", "blocked", "ready", "leased", "done", "dead", "cancelled"}
    reading = project.call("reading.read", ids)
    # Later releases may have more totals.
    assert frozen.pop("totals").items() <= reading.pop("totals").items()
    assert reading == frozen
    assert project.call("finishing.holders", ids) == [
        "batch succeeded",
        "dead",
        "key held",
        "key until finished",
        "key until started",
        "ready",
    ]


def test_an_interrupted_migration_can_be_run_again(project, frozen):
    """These two are not atomic, so an interruption leaves their work and no record of it."""
    project.manage("migrate", "django_leasejobs", "0002", "--fake")
    project.manage("migrate")
    assert project.sql("SELECT count(*) FROM django_migrations") == [(4,)]
    assert project.sql("SELECT count(*) FROM leasejobs_job") == [(len(rows(frozen, "job")),)]


def test_a_worker_finishes_all_that_release_1_left(project, frozen):
    ids, stored = frozen["ids"], rows(frozen, "job")
    worker = project.start_worker("--lease=10")
    seen = project.call("finishing.finish", ids, list(stored))
    assert "Traceback" not in worker.output

    midway = rows(seen["by itself"], "job")
    held_back = {
        "paused": "ready",
        "future": "scheduled",
        "rate used up": "blocked",
        "dead": "dead",
    }
    assert {label: midway[ids[label]]["state"] for label in held_back} == held_back
    assert seen["by itself"]["schedule resting"] == frozen["schedule resting"]
    trials = rows(seen["by itself"], "trial").values()
    assert [(trial["state"], trial["released"]) for trial in trials] == [
        ("failed", 0),
        ("passed", 2),
    ]

    end = seen["in the end"]
    check_each_job_ran_once(ids, stored, rows(end, "job"))
    check_results(ids, stored, rows(end, "job"))
    check_callbacks(end)
    check_schedules(frozen, end)
    assert seen["backfilled again"] == 0
    assert seen["holders"] == ["batch succeeded", "dead", "key held", "ready"]
    assert not any(letter["open"] for letter in rows(end, "letter").values())
    assert {end[label]["status"] for label in ids if label.startswith("task")} == {"SUCCESSFUL"}


def check_each_job_ran_once(ids, stored, jobs):
    untouched = {ids["rate used up"], ids["discarded"]}
    for pk, before in stored.items():
        if before["state"] in {"done", "cancelled"} or pk in untouched:
            assert jobs[pk] == before
        elif pk == ids["asked to stop"]:
            assert (jobs[pk]["state"], jobs[pk]["attempts"]) == ("cancelled", before["attempts"])
        else:
            assert (jobs[pk]["state"], jobs[pk]["attempts"]) == ("done", before["attempts"] + 1), pk
            assert jobs[pk]["history"][: len(before["history"])] == before["history"]


def check_results(ids, stored, jobs):
    expected = {
        "ready": stored[ids["done"]]["result"],  # Both have an argument of every type.
        "retried": stored[ids["retried"]]["checkpoint"],  # The idempotency key under release 1.
        "lease expired": "{'after': datetime.date(2026, 3, 1)}",  # The checkpoint.
        "once again": "False",
        "once after its keep": "True",
        "opened a batch": "True",  # Its batch was a duplicate.
        "edited": "Decimal('10.50')",
        "task ready": "7",
        "task retried": "3",
        "task dead": "1",
        "backfilled": "datetime.datetime(2026, 3, 30, 2, 30, "
        "tzinfo=zoneinfo.ZoneInfo(key='Europe/Berlin'))",
    }
    assert {label: jobs[ids[label]]["result"] for label in expected} == expected
    # max_running=1 held, although release 1 gave out the lease.
    assert jobs[ids["behind a lease"]]["started_at"] > stored[ids["lease expired"]]["leased_until"]


def check_callbacks(end):
    reports = [job for job in rows(end, "job").values() if job["name"] == "shop.jobs.report"]
    # A result is the label, and the batch's total, done, dead, cancelled and duplicates.
    assert sorted(
        (job["result"], job["queue"], job["priority"], job["key"]) for job in reports
    ) == [
        ("['cancelled finish', 1, 0, 0, 1, 0]", "default", 0, None),
        ("['incomplete finish', 2, 1, 1, 0, 0]", "reports", 0, None),
        ("['incomplete success', 2, 2, 0, 0, 0]", "default", 0, None),
        ("['running finish', 2, 2, 0, 0, 1]", "default", 0, None),
        ("['running success', 2, 2, 0, 0, 1]", "reports", 9, "last"),
        ("['succeeded finish', 2, 2, 0, 0, 0]", "reports", 0, None),
        ("['succeeded success', 2, 2, 0, 0, 0]", "default", 0, None),
    ]


def check_schedules(frozen, end):
    assert end["active schedules"] == ["nightly", "poll", "pulse", "resting", "statement"]
    assert end["broken schedules"] == []
    for name in end["active schedules"]:
        before, after = (
            {
                (record["outcome"], record["first_at"])
                for record in each[f"schedule {name}"]["history"]
            }
            for each in (frozen, end)
        )
        assert before <= after
        # The declarations are the same, so no occurrence is lost to a change of times.
        assert "changed" not in {outcome for outcome, _ in after}
