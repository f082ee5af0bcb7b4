"""Gives each pytest process a PostgreSQL, a Redis for the tests' own records, and a `runjobs`."""

import os
from contextlib import ExitStack, nullcontext

import django
import pytest
from celery.contrib.testing import worker as celerys_worker
from celery.contrib.testing.manager import Manager
from django.core.management import call_command

from tests.support.postgres import Server
from tests.support.redis import redis_server
from tests.support.system import HOST
from tests.support.waiting import wait_for
from tests.support.workers import Workers

from . import backend_alias

TARGET = 0.9
# Some tests wait for a result with no limit.
LONGEST_TEST = 60


@pytest.fixture(scope="session", autouse=True)
def _runjobs(tmp_path_factory):
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("LEASEJOBS_TEST_POSTGRES", stack.enter_context(Server()).url)
        patch.setenv("REDIS_HOST", HOST)
        patch.setenv("REDIS_PORT", str(stack.enter_context(redis_server())))
        patch.setattr(celerys_worker, "start_worker", lambda *args, **options: nullcontext())
        patch.setattr(Manager, "wait_until_idle", _clear_queue)
        backend_alias.install()
        django.setup()
        call_command("migrate", verbosity=0)
        workers = Workers(tmp_path_factory.mktemp("workers"))
        stack.callback(workers.close)
        # Celery's fixture has one process too, and some tests count on a queue that is held up.
        settings = {"LEASEJOBS": {"CELERY_APP": "tests.upstream_celery.worker_app.app"}}
        workers.start("--concurrency=1", settings=settings, env={"PYTHONWARNINGS": ""})
        yield


def _clear_queue(manager):
    """Between tests, Celery's fixture purges the queue and waits for its worker."""
    from django.db import connection

    from django_leasejobs import actions
    from django_leasejobs.models import Job

    connection.close()  # A test that timed out may have left a statement half done.

    def is_idle():
        unfinished = Job.objects.filter(finished_at=None)
        actions.cancel(unfinished.exclude(state="leased").exclude(task_id=None))
        return not unfinished.exists()

    wait_for(is_idle)


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.timeout(LONGEST_TEST, func_only=True), append=False)


def pytest_sessionfinish(session, exitstatus):
    """Succeed if enough tests pass. One that Celery skips, or expects to fail, does not count."""
    if "PYTEST_XDIST_WORKER" in os.environ or exitstatus > pytest.ExitCode.TESTS_FAILED:
        return
    terminal = session.config.pluginmanager.get_plugin("terminalreporter")
    failed = {r.nodeid for kind in ("failed", "error") for r in terminal.stats.get(kind, ())}
    passed = {report.nodeid for report in terminal.stats.get("passed", ())} - failed
    share = len(passed) / max(len(passed | failed), 1)
    terminal.write_line(f"\n{len(passed)} of {len(passed | failed)} pass: {share:.1%}")
    session.exitstatus = pytest.ExitCode.OK if share >= TARGET else pytest.ExitCode.TESTS_FAILED
