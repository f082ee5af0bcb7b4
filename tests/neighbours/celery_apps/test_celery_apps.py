"""Apps that were written for Celery's own broker, worker and beat, unchanged."""

import json

import pytest

DJANGO_DB = {"RESULTS": "django-db"}


@pytest.fixture(scope="module")
def used(project):
    assert "(leasejobs.E" not in project.manage("migrate")
    request_id = project.call("shop.story.use_everything")
    return request_id, project.work(), project.call("shop.story.what_came_of_it")


def test_post_office_sends_its_queued_mail(used):
    assert used[2]["mails"] == ["sent"]


def test_celery_progress_shows_a_task_on_its_way_and_at_its_end(used):
    bar = used[2]["bar"]
    assert (bar["complete"], bar["success"]) == (True, True)
    assert (bar["result"]["percent"], bar["result"]["description"]) == (25, "rows")


def test_django_structlogs_bootstep_carries_the_request_into_tasks(used):
    request_id, output, _ = used
    lines = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    of_request = [line for line in lines if line.get("request_id") == request_id]
    events = sorted(line["event"] for line in of_request)
    # In a worker, its app and its bootstep each connect a receiver, so one send is logged twice.
    enqueued, started_and_ended = (
        ["task_enqueued"] * 2,
        ["task_started"] * 2 + ["task_succeeded"] * 2,
    )
    assert events == ["packed", "shipped", *enqueued, *started_and_ended]
    packed, shipped = (line for line in of_request if line["event"] in ("packed", "shipped"))
    assert shipped["parent_task_id"] == packed["task_id"]


@pytest.fixture(scope="module")
def imported(project, used):
    project.call("shop.story.add_periodic_tasks")
    verified = project.manage("leasejobs", "verify")
    dry = project.manage("leasejobs", "import-beat", "--dry-run", status=1)
    untouched = project.call("shop.story.schedules")
    real, again = (project.manage("leasejobs", "import-beat", status=1) for _ in range(2))
    return verified, dry, untouched, real, again, project.call("shop.story.schedules")


def _about_rows(output):
    return [line for line in output.splitlines() if "“" in line]


def test_import_beat_copies_what_it_can_once_and_names_the_rest(imported):
    verified, dry, untouched, real, again, after = imported
    assert "“First Monday”" in verified
    assert (untouched["rows"], untouched["clocked"]) == ({}, 0)
    assert _about_rows(dry.replace("Would copy", "Copied")) == _about_rows(real)
    assert "Copied 5 of 9 periodic tasks." in real
    assert "Copied 0 of 9 periodic tasks." in again
    for name, cause in [
        ("Renamed", "No task is named 'shop.tasks.ad'. Did you mean 'shop.tasks.add'?"),
        ("Single quotes", "Its args are not JSON"),
        ("Ends", "It has an end date"),
        ("Sunrise", "Only a crontab"),
    ]:
        assert f"Cannot copy “{name}”: {cause}" in real
    assert after["rows"] == {
        "First Monday": ["0 8 1-7 * +1", "Asia/Tokyo", "reports", False],
        "Off": [3600, "Europe/Berlin", "celery", True],
        "Later": [3600, "Europe/Berlin", "celery", False],
    }
    assert (untouched["paused"], after["paused"]) == ([], ["Clean up mail", "Off"])
    assert (after["starts later"], after["clocked"]) == (True, 1)


def test_django_celery_results_stores_tasks_chords_and_periodic_tasks(project, imported):
    project.call("shop.story.send_for_results", env=DJANGO_DB)
    project.work(env=DJANGO_DB)
    *added, failed, total = project.call("shop.story.stored_results", env=DJANGO_DB)
    assert [row[2:] for row in added] == [
        ["10", None],
        ["11", None],
        ["12", None],
        ["3", "First Monday"],
    ]
    assert failed[:2] == ["shop.tasks.fail", "FAILURE"]
    assert total == ["shop.tasks.total", "SUCCESS", "33", None]
    declared = project.call("shop.story.schedules", env=DJANGO_DB)["declared"]
    assert declared == ["Clean up mail", "celery.backend_cleanup"]
