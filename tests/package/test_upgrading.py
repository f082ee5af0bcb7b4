"""A rolling upgrade: processes installed from release 1 work on beside those of this checkout."""

import json
import os
import subprocess
import sys
from collections import Counter
from itertools import product

import pytest

from tests.release1.project import RELEASE_1, new_project
from tests.support.waiting import wait_for
from tests.support.workers import ROOT

pytestmark = pytest.mark.timeout(900)

KINDS = ["order", "plain", "closing", "recurring", "stubborn"]


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    """For "old" and "new", the keywords that make a process of the shop run that release."""
    home = tmp_path_factory.mktemp("releases")
    found = {}
    for name, source in {"old": f"git+{ROOT.as_uri()}@{RELEASE_1}", "new": ROOT}.items():
        install = ["pip", "install", "--no-deps", "--target", home / name, source]
        subprocess.run([sys.executable, "-m", *install], check=True)
        settings = {"POLL": 0.1, "IMPORTS": ["shop.rolling", f"shop.{name}_code"]}
        found[name] = {"code": home / name, "LEASEJOBS": settings}
    found["new"]["LEASEJOBS"]["CONTEXT_VARS"] = ["shop.new_code.visitor"]
    found["new"]["LEASEJOBS"]["CELERY_APP"] = "shop.new_code.celery_app"
    return found


@pytest.fixture(params=[pytest.param("postgresql", marks=pytest.mark.postgres), "sqlite"])
def project(request, tmp_path, releases):
    server = os.environ["LEASEJOBS_TEST_POSTGRES"] if request.param == "postgresql" else "none"
    with new_project(tmp_path, server) as project:
        project.manage("migrate", **releases["old"])
        yield project
        for process in project.started:
            print(f"--- {process}\n{process.output[-3000:]}")


def count(project, condition):
    statement = "SELECT count(*) FROM leasejobs_job WHERE name LIKE 'shop.rolling.%' AND "
    return project.sql(statement + condition)[0][0]


def wait_for_more_work(project):
    """Until a job has been enqueued and done, both after this call."""
    [(last,)] = project.sql("SELECT coalesce(max(id), 0) FROM leasejobs_job")
    wait_for(lambda: count(project, f"id > {last} AND state = 'done'"))


def test_old_processes_work_on_through_the_migrations_and_beside_new_ones(project, releases):
    old, new = releases["old"], releases["new"]
    old_worker = project.start_worker("--queues=old,shared", **old)
    program = "from shop import rolling; rolling.enqueue_until('stop', 'shared')"
    enqueuer = project.start("shell", "-c", program, **old)
    wait_for_more_work(project)
    project.manage("migrate", **new)
    wait_for_more_work(project)

    new_worker = project.start_worker("--queues=new,shared", **new)
    for origin, queue in product(releases, releases):
        project.call("rolling.enqueue_every_kind", queue, **releases[origin])
    wait_for(lambda: count(project, "state = 'dead'") == 4)
    fired = "SELECT 1 FROM leasejobs_schedule WHERE NOT declared AND last_job_id IS NOT NULL"
    wait_for(lambda: len(project.sql(fired)) == 4)
    project.call("rolling.replay_and_stop_schedules", **old)
    (project.directory / "stop").touch()
    assert enqueuer.wait() == 0, enqueuer.output
    wait_for(lambda: not project.sql("SELECT 1 FROM leasejobs_batch WHERE succeeded_at IS NULL"))
    wait_for(lambda: not count(project, "state <> 'done'"))

    jobs = project.call("rolling.outcomes", **new)
    assert [job for job in jobs if not job["sound"]] == []
    ran = {(job["kind"], job["origin"], job["code"]) for job in jobs}
    assert ran == set(product(KINDS, releases, releases))
    # Nothing was lost or run again, but for the one failure that two handlers have by design.
    attempts = {(job["kind"], job["attempts"]) for job in jobs}
    assert attempts == {(kind, 2 if kind in {"order", "stubborn"} else 1) for kind in KINDS}
    rounds = enqueuer.output.count("is stored") + 4
    stored = Counter(job["kind"] for job in jobs)
    assert (stored["order"], stored["closing"], stored["plain"]) == (rounds, rounds, 2 * rounds)
    for worker in (old_worker, new_worker):
        assert worker.returncode is None
        assert "django.db.utils" not in worker.output


def test_an_old_worker_never_runs_a_job_wrongly_that_needs_a_new_feature(project, releases):
    """The cases are in tests/release1/shop/new_code.py."""
    old, new = releases["old"], releases["new"]

    def row(pk):
        columns = "state, attempts, failures, result"
        return project.sql(f"SELECT {columns} FROM leasejobs_job WHERE id = {pk}")[0]

    project.start_worker("--concurrency=1", "--queues=default", **old)
    project.manage("migrate", **new)
    cases = project.call("new_code.enqueue_cases", **new)
    assert cases
    last = project.call("old_code.enqueue_last", **old)
    wait_for(lambda: row(last)[0] == "done")
    wait_for(lambda: all(row(pk)[0] != "leased" for pk, _ in cases.values()))
    spent = {name: row(pk)[1:3] for name, (pk, _) in cases.items()}
    assert spent == dict.fromkeys(cases, (0, 0))

    project.start_worker(**new)
    for name, (pk, result) in cases.items():
        wait_for(lambda pk=pk: row(pk)[0] == "done", what=f"a new worker to run {name}")
        _, _, failures, stored = row(pk)
        assert (name, failures, json.loads(stored or "null")) == (name, 0, result)
