"""Projects that differ from the usual one."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from urllib.request import ProxyHandler, build_opener
from zoneinfo import ZoneInfo

import pytest
from django.conf import settings as base

from django_leasejobs.models import Job, Schedule
from tests.support.system import HOST, free_port
from tests.support.waiting import wait_for
from tests.support.workers import ROOT, environment
from tests.testapp.jobs.basics import echo


@pytest.mark.parametrize("first", [False, True], ids=["listed after us", "listed before us"])
def test_worker_runs_beside_django_extensions(workers, first):
    apps = list(base.INSTALLED_APPS)
    apps.insert(0 if first else len(apps), "django_extensions")
    job = echo.enqueue("ran")
    command = ["leasejobs", "run"] if first else ["runjobs"]
    worker = workers.manage(*command, "--burst", settings={"INSTALLED_APPS": apps})
    assert worker.wait() == 0
    assert Job.objects.get(pk=job.pk).result == "ran"
    assert ("leasejobs.W002" in worker.output) == first


def test_views_enqueue_and_health_answers_under_asgi(workers, tmp_path):
    port, log = free_port(), tmp_path / "uvicorn.log"
    project = {
        "ROOT_URLCONF": "tests.projects.async_urls",
        "MIDDLEWARE": ["django_leasejobs.middleware.HealthMiddleware", *base.MIDDLEWARE],
    }
    command = [sys.executable, "-m", "uvicorn", "--host", HOST, "--port", str(port), "--ws", "none"]
    command += ["--factory", "django.core.asgi:get_asgi_application"]

    def get(path):
        with build_opener(ProxyHandler({})).open(f"http://{HOST}:{port}{path}") as response:
            return response.read().decode()

    env = environment(settings=project)
    with log.open("w") as out, subprocess.Popen(command, cwd=ROOT, env=env, stderr=out) as server:
        try:
            wait_for(lambda: "Uvicorn running" in log.read_text(), what=log.read_text)
            ids = {kind: json.loads(get(f"/{kind}/"))["id"] for kind in ("async", "sync")}
            workers.start()
            wait_for(lambda: dict(Job.objects.values_list("result", "pk")) == ids)
            for path in ("health/", "health/live/"):
                assert "ok" in get(f"/leasejobs/{path}")
        finally:
            server.kill()
    assert "Traceback" not in log.read_text()


def test_admin_replays_for_a_custom_user_model(workers):
    project = {
        "INSTALLED_APPS": [*base.INSTALLED_APPS, "tests.projects.members"],
        "AUTH_USER_MODEL": "members.Member",
        "ALLOWED_HOSTS": ["testserver"],
        "DATABASES": {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    }
    script = "from tests.projects.members.visit import main; main()"
    shell = workers.manage("shell", "--no-imports", "--command", script, settings=project)
    assert shell.wait() == 0
    assert "replayed by ada@example.com" in shell.output


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Los_Angeles"])
def test_jobs_and_schedules_run_at_the_right_instant_without_use_tz(workers, settings, zone):
    settings.USE_TZ, settings.TIME_ZONE = False, zone
    project = {
        "USE_TZ": False,
        "TIME_ZONE": zone,
        "LEASEJOBS": {"IMPORTS": ["tests.projects.local_schedule"]},
    }
    present = datetime.now(UTC)
    local = present.astimezone(ZoneInfo(zone))

    def naive(instant):
        return instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None)

    # Read in the wrong zone, one of these would be hours early and the other hours late.
    past, future = present - timedelta(hours=2), present + timedelta(hours=2)
    due = echo.using(run_at=naive(past)).enqueue("due")
    waiting = echo.using(run_at=naive(future)).enqueue("waiting")
    delayed = echo.using(delay=7200).enqueue("delayed")
    workers.burst(settings=project)

    due, waiting, delayed = (Job.objects.get(pk=job.pk) for job in (due, waiting, delayed))
    assert (due.state, waiting.state, delayed.state) == ("done", "scheduled", "scheduled")
    assert present <= due.enqueued_at <= due.finished_at <= datetime.now(UTC)
    assert abs(delayed.run_at - delayed.enqueued_at - timedelta(hours=2)) < timedelta(seconds=1)
    assert Job.objects.filter(run_at__lte=naive(present + timedelta(minutes=30))).get() == due

    new_year = datetime(local.year, 1, 1, 9, tzinfo=ZoneInfo(zone))
    last = new_year if new_year < present else new_year.replace(year=local.year - 1)
    schedules = Schedule.objects.filter(name="new-year")
    assert schedules.get().next_run_at == last.replace(year=last.year + 1)
    schedules.update(next_run_at=last)
    workers.burst(settings=project)
    assert Job.objects.get(name__endswith="tell_occurrence").result == last.isoformat()
