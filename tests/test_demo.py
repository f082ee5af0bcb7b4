"""testproject's demo, run as its README command is, on whichever database the tests use."""

import http.cookiejar
import os
import re
import secrets
import signal
import socket
import sqlite3
import subprocess
import sys
import urllib.parse
import urllib.request
from contextlib import closing, contextmanager, suppress
from shutil import copytree, ignore_patterns

import psutil
import psycopg
import pytest
from django.db import connection

from tests.support.waiting import wait_for
from tests.support.workers import ROOT

VERDICT = "Every one of the 200 accounts has exactly one invoice."


class Site:
    """A copy of testproject, with its default SQLite file or the PostgreSQL at `url`."""

    def __init__(self, directory, url=""):
        self.directory, self.url = directory / "testproject", url
        self.log = directory / "output"
        copytree(ROOT / "testproject", self.directory, ignore=ignore_patterns("*.sqlite3*"))
        self._env = os.environ | {"LEASEJOBS_DEMO_DATABASE": url, "PYTHONPATH": str(ROOT)}
        self._command = [sys.executable, self.directory / "manage.py"]

    def manage(self, *arguments, **env):
        return subprocess.run(
            [*self._command, *arguments],
            env=self._env | env,
            capture_output=True,
            text=True,
            check=False,
        )

    @contextmanager
    def running(self, *flags, until):
        """The demo in a session of its own, once it has printed `until`, and its descendants."""
        with self.log.open("w") as log:
            demo = psutil.Popen(
                [*self._command, "demo", *flags],
                env=self._env,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        family = []
        try:
            wait_for(lambda: until in self.log.read_text() or demo.poll() is not None, 120)
            assert demo.poll() is None, self.log.read_text()
            family = demo.children(recursive=True)
            yield demo, family
        finally:
            with suppress(psutil.NoSuchProcess):
                family += demo.children(recursive=True)
            for process in (demo, *family):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            demo.wait()

    def sql(self, statement):
        path = self.directory / "db.sqlite3"
        with closing(psycopg.connect(self.url) if self.url else sqlite3.connect(path)) as database:
            cursor = database.execute(statement)
            rows = cursor.fetchall() if cursor.description else None
            database.commit()
            return rows


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def postgres_site(tmp_path):
    given, name = connection.settings_dict, f"test_demo_{secrets.token_hex(4)}"
    options = {key.lower(): given[key] for key in ("HOST", "PORT", "USER", "PASSWORD")}
    query = urllib.parse.urlencode({key: value for key, value in options.items() if value})
    with psycopg.connect(f"postgresql:///postgres?{query}", autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        yield Site(tmp_path, f"postgresql:///{name}?{query}")
        server.execute(f"DROP DATABASE {name} WITH (FORCE)")


def assert_billed_once(site):
    result = site.manage("demo")
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    assert VERDICT in result.stdout
    assert "0 new jobs, 200 duplicates" in result.stdout
    assert "199 of 200 sent, 1 failed" in result.stdout
    assert 1 <= int(re.search(r"running at once +(\d+)", result.stdout)[1]) <= 5
    invoices = "SELECT count(*), count(DISTINCT account_id) FROM invoicing_invoice"
    mails = 'SELECT count(*), count(DISTINCT "to") FROM invoicing_mail WHERE delivered'
    assert (site.sql(invoices), site.sql(mails)) == ([(200, 200)], [(205, 201)])
    assert '"Paid: EUR 49"' in result.stdout
    assert '"Customer 8 has not paid"' in result.stdout
    assert re.search(r"reminders of the two debts +2\n", result.stdout)
    assert site.sql("SELECT resolution FROM leasejobs_deadletter") == [("replayed",)]
    # The job that was killed had sent its mail, and asked again under the same key.
    assert site.sql("SELECT requests FROM invoicing_mail WHERE \"to\" LIKE '%slow%'") == [(2,)]
    kinds = site.sql("SELECT DISTINCT kind FROM leasejobs_failure")
    assert {("expired",), ("raised",)} <= set(kinds)


def assert_all_end(processes):
    def ended(process):
        with suppress(psutil.NoSuchProcess):
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        return True

    assert processes
    wait_for(lambda: all(map(ended, processes)))


def test_the_demo_runs_on_sqlite_after_an_interrupted_one_and_leaves_nothing_for_git(site):
    before = set(site.directory.rglob("*"))
    with site.running(until="Kill the worker") as (demo, family):
        os.killpg(demo.pid, signal.SIGINT)
        assert demo.wait(60) == 130
        assert_all_end(family)
    assert "Traceback" not in site.log.read_text()
    assert_billed_once(site)
    new = set(site.directory.rglob("*")) - before
    assert {"*.sqlite3*", "__pycache__/"} <= set((ROOT / ".gitignore").read_text().split())
    assert [p for p in new if not p.match("*.sqlite3*") and "__pycache__" not in p.parts] == []


@pytest.mark.postgres
def test_the_demo_runs_on_postgresql(postgres_site):
    assert_billed_once(postgres_site)
    assert not list(postgres_site.directory.glob("*.sqlite3*"))


def test_serve_leaves_a_worker_and_the_admin_running_until_ctrl_c(site):
    with site.running("--serve", "--port=0", until="password") as (demo, family):
        output = site.log.read_text()
        url = re.search(r"(http://127\.0\.0\.1:\d+)/admin/", output)[1]
        login = dict(re.findall(r"(username|password) +(\S+)", output))
        get, post = browser(url)
        get("/admin/login/")
        post("/admin/login/?next=/admin/", login)
        assert "KeyError" in get("/admin/django_leasejobs/deadletter/")
        assert "Latecomer 1" in get("/admin/invoicing/account/")
        assert get("/static/admin/css/base.css")
        assert get("/leasejobs/health/")
        assert "12 dead letters" in output

        assert "Another demo is using" in site.manage("demo").stderr
        site.sql("UPDATE invoicing_account SET country = 'GB' WHERE country = 'UK'")
        replay = (
            "from django_leasejobs.actions import trial_replay;"
            "trial_replay(DeadLetter.objects.filter(error__contains='UK'))"
        )
        assert site.manage("shell", "-c", replay).returncode == 0
        wait_for(lambda: site.sql("SELECT count(*) FROM invoicing_invoice") == [(230,)])

        os.killpg(demo.pid, signal.SIGINT)
        assert demo.wait(60) == 0
        assert_all_end(family)
    assert VERDICT in output
    assert site.log.read_text().endswith("Stopped.\n")


def browser(url):
    jar = http.cookiejar.CookieJar()
    handlers = (urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(jar))
    opener = urllib.request.build_opener(*handlers)

    def get(path, data=None):
        with opener.open(url + path, data) as response:
            return response.read().decode()

    def post(path, fields):
        token = {"csrfmiddlewaretoken": next(c.value for c in jar if c.name == "csrftoken")}
        return get(path, urllib.parse.urlencode(fields | token).encode())

    return get, post


@pytest.mark.parametrize("table", ["shop_order", "auth_user"])
def test_the_demo_leaves_another_projects_database_alone(site, table):
    site.sql(f"CREATE TABLE {table} AS SELECT 1 AS id")
    result = site.manage("demo")
    assert (result.returncode, site.sql(f"SELECT * FROM {table}")) == (1, [(1,)])
    assert "another project's data" in result.stderr


def test_a_bad_database_or_a_busy_port_is_refused_in_one_line(site):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = str(busy.getsockname()[1])
        refusals = {
            "Try another --port": site.manage("demo", "--serve", "--port", port),
            "must be a URL such as": site.manage("demo", LEASEJOBS_DEMO_DATABASE="mysql://"),
            "Cannot open": site.manage("demo", LEASEJOBS_DEMO_DATABASE=str(site.log / "no")),
        }
    for message, result in refusals.items():
        assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
        assert message in result.stderr


def test_the_migrations_match_the_models(site):
    result = site.manage("makemigrations", "invoicing", "--check", "--dry-run")
    assert result.returncode == 0, result.stdout + result.stderr
