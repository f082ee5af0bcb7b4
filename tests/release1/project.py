"""The project in shop/, run in processes of its own on any release of the package."""

import json
import os
import secrets
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from tests.support import waiting
from tests.support.workers import READY, ROOT, Worker

RELEASE_1 = "a641e8ce4b5df728652edc8aab2b7ee6408c5520"
FROZEN = Path(__file__).parent / "frozen"


def export_release_1(directory):
    """Put release 1's package from git history into a new directory, and return that."""
    directory.mkdir()
    command = ["git", "archive", RELEASE_1, "django_leasejobs"]
    archive = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    subprocess.run(["tar", "-x"], cwd=directory, input=archive, check=True)
    return directory


@contextmanager
def new_project(directory, server):
    """A `Project` with an empty database. `server` is a PostgreSQL URL, or "none" for SQLite."""
    name = f"leasejobs_{secrets.token_hex(4)}"
    url = None if server == "none" else make_conninfo(server, dbname=name)
    project = Project(directory, url)
    if url:
        _on_server(server, f"CREATE DATABASE {name}")
    try:
        yield project
    finally:
        for process in project.started:
            process.kill()
        if url:
            _on_server(server, f"DROP DATABASE {name} WITH (FORCE)")


def _on_server(server, statement):
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(statement)


class Project:
    """In each method, `code` is the directory that holds the release to run."""

    def __init__(self, directory, url):
        self.directory, self.url = directory, url
        self.vendor = "postgresql" if url else "sqlite"
        self.started = []
        # A copy, so that the checkout is on a process's path only when it is the `code`.
        shutil.copytree(Path(__file__).parent / "shop", directory / "shop")
        shutil.copy(waiting.__file__, directory)

    def connect(self):
        if self.url:
            return psycopg.connect(self.url, autocommit=True)
        return closing(sqlite3.connect(self.directory / "db.sqlite3", timeout=30))

    def sql(self, statement):
        with self.connect() as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def load(self, script):
        with self.connect() as connection:
            (connection.execute if self.url else connection.executescript)(script)

    def start(self, *arguments, code=ROOT, **settings):
        """Start a management command. `settings` replace those in shop/settings.py."""
        log = self.directory / f"{len(self.started)}.log"
        environment = self._environment(code, settings)
        self.started.append(Worker(arguments, environment, log, self.directory))
        return self.started[-1]

    def start_worker(self, *flags, **options):
        worker = self.start("runjobs", *flags, **options)
        worker.wait_for_output(READY)
        return worker

    def manage(self, *arguments, **options):
        """Run a management command to its end, which must be a clean one."""
        process = self.start(*arguments, **options)
        assert process.wait(150) == 0, process.output

    def call(self, function, *arguments, code=ROOT, **settings):
        """Call `function` of the shop, such as "reading.read". Values go and come as JSON."""
        done = subprocess.run(
            [sys.executable, "-m", "shop", function, json.dumps(arguments)],
            cwd=self.directory,
            env=self._environment(code, settings),
            capture_output=True,
            text=True,
            check=False,
        )
        logs = "".join(f"\n--- {process}\n{process.output[-5000:]}" for process in self.started)
        assert done.returncode == 0, f"{logs}\n--- {function}\n{done.stderr}"
        return json.loads(done.stdout.splitlines()[-1])

    def describe_interface(self, code=ROOT):
        contrib = [f"django.contrib.{name}" for name in ("admin", "auth", "contenttypes")]
        apps = [*contrib, "django_leasejobs", "shop"]
        return self.call("interface.describe", code=code, INSTALLED_APPS=apps)

    def _environment(self, code, settings):
        if self.url:
            options = conninfo_to_dict(self.url)
            database = {
                "ENGINE": "django.db.backends.postgresql",
                "NAME": options.pop("dbname"),
                **{k.upper(): options.pop(k, "") for k in ("host", "port", "user", "password")},
                "OPTIONS": options,
            }
        else:
            database = {
                "ENGINE": "django.db.backends.sqlite3",
                "NAME": str(self.directory / "db.sqlite3"),
                "OPTIONS": {"init_command": "PRAGMA synchronous = OFF", "timeout": 30},
            }
        databases = {"default": database, "other": database}
        return os.environ | {
            "DJANGO_SETTINGS_MODULE": "shop.settings",
            "SHOP_SETTINGS": json.dumps({"DATABASES": databases} | settings),
            "PYTHONPATH": str(code),
            "PYTHONUNBUFFERED": "1",
            "PYTHONDONTWRITEBYTECODE": "",
        }
