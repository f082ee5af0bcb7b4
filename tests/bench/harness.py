"""What every benchmark needs: a durable PostgreSQL, a migrated database, workers, and a report.

    def main(bench):
        from django_leasejobs.models import Job      # Django is set up by now
        bench.fill(bench.scaled(5_000_000), state="done")
        bench.report("a page, full against empty", full / empty, "at most 3", unit="x")

    if __name__ == "__main__":
        run(main)

LEASEJOBS_TEST_POSTGRES names a server. Without it a throwaway one is started.
"""

import argparse
import os
import secrets
import statistics
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import django
import psycopg
from psycopg.conninfo import make_conninfo

from tests.support.postgres import Server
from tests.support.waiting import wait_for

DURABLE = {
    "fsync": "on",
    "synchronous_commit": "on",
    "full_page_writes": "on",
    "shared_buffers": "128MB",
    "max_connections": 300,
    "shared_preload_libraries": "pg_stat_statements",
}


def run(main):
    """Parse the command line, set everything up, and call `main(bench)`."""
    parser = argparse.ArgumentParser(description=main.__globals__["__doc__"])
    parser.add_argument("--scale", type=float, default=1.0, help="shrink every size by this factor")
    parser.add_argument("only", nargs="*", help="the parts to run, if the benchmark has several")
    options = parser.parse_args()
    with ExitStack() as stack:
        url = (
            os.environ.get("LEASEJOBS_TEST_POSTGRES") or stack.enter_context(Server(**DURABLE)).url
        )
        stack.enter_context(django_on(url))
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        bench = Bench(options.scale, options.only, directory)
        stack.callback(bench.stop_workers)
        main(bench)


@contextmanager
def django_on(url):
    """Set Django up on a new, migrated database of that server, and drop it afterwards."""
    name = f"leasejobs_{secrets.token_hex(4)}"
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    os.environ["LEASEJOBS_TEST_POSTGRES"] = make_conninfo(url, dbname=name)
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    try:
        django.setup()
        from django.core.management import call_command

        call_command("migrate", run_syncdb=True, verbosity=0)
        yield
    finally:
        with psycopg.connect(url, autocommit=True) as admin:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


class Bench:
    def __init__(self, scale, only, directory):
        from tests.support.workers import Workers

        self.scale, self.only, self.directory = scale, only, directory
        #: As the tests' fixture: `start`, `burst`, `manage`.
        self.workers = Workers(directory)

    def run_parts(self, *parts):
        for part in parts:
            if not self.only or part.__name__ in self.only:
                part(self)

    def scaled(self, size):
        return max(1, round(size * self.scale))

    def report(self, what, value, target="", unit=""):
        figure = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
        print(f"{what:<68} {figure:>9} {unit:<5} {target and f'(target: {target})'}", flush=True)

    def sql(self, statement, params=None):
        from django.db import connection

        with connection.cursor() as cursor:
            cursor.execute(statement, params)
            return cursor.fetchall() if cursor.description else None

    def reset(self):
        """Stop the workers and empty every table of the package."""
        self.stop_workers()
        tables = self.sql("SELECT tablename FROM pg_tables WHERE tablename LIKE 'leasejobs%'")
        self.sql(f"TRUNCATE {', '.join(name for (name,) in tables)} CASCADE")

    def vacuum(self):
        self.sql("VACUUM ANALYZE")
        self.sql("CHECKPOINT")

    def fill(self, count, *, state, name="tests.testapp.jobs.basics.noop", **columns):
        """Write rows straight into the job table. `columns` are SQL, and may use `n`."""
        ended = state in {"done", "dead", "cancelled"}
        when = "now() + interval '1 year'" if state == "scheduled" else "now() - interval '1 hour'"
        values = {
            "name": f"'{name}'",
            "state": f"'{state}'",
            "queue": "'default'",
            "args": "'[]'",
            "kwargs": """'{"n":' || n || '}'""",
            "enqueued_at": "now() - interval '1 hour'",
            "run_at": when,
            "due_at": when,
            "finished_at": when if ended else "NULL",
            "token": int(ended),
            "attempts": int(ended),
        } | columns
        self.sql(
            f"INSERT INTO leasejobs_job ({', '.join(values)}) "
            f"SELECT {', '.join(map(str, values.values()))} FROM generate_series(1, {count}) AS n"
        )

    def drain_rate(self, jobs, *flags, **options):
        """Drain, and return the rate of these jobs from the first start to the last finish."""
        self.burst(*flags, **options)
        return self.rate_of(jobs)

    def burst(self, *flags, workers=1, timeout=600, **options):
        flags = ("--burst", "--concurrency=16", "-v0", *flags)
        started = [self.workers.manage("runjobs", *flags, **options) for _ in range(workers)]
        for worker in started:
            wait_for(lambda w=worker: time.sleep(0.2) or w.returncode is not None, timeout)
            assert worker.returncode == 0, worker.output

    def rate_of(self, jobs):
        from django.db.models import Count, Max, Min

        done = jobs.filter(state="done").aggregate(
            count=Count("id"), first=Min("started_at"), last=Max("finished_at")
        )
        return done["count"] / (done["last"] - done["first"]).total_seconds()

    def deadlocks(self):
        """Since the database was made. Sessions report theirs at the latest as they end."""
        self.stop_workers()
        here = "datname = current_database()"
        others = "backend_type = 'client backend' AND pid <> pg_backend_pid()"
        wait_for(lambda: not self.sql(f"SELECT 1 FROM pg_stat_activity WHERE {here} AND {others}"))
        return self.sql(f"SELECT deadlocks FROM pg_stat_database WHERE {here}")[0][0]

    def stop_workers(self):
        for worker in self.workers.started:
            worker.kill()


def median_seconds(action, times=7):
    def once():
        began = time.perf_counter()
        action()
        return time.perf_counter() - began

    action()
    return statistics.median(once() for _ in range(times))


def peak_megabytes(pid="self"):
    """The most memory that a process has had resident."""
    line = next(x for x in Path(f"/proc/{pid}/status").read_text().splitlines() if "VmHWM" in x)
    return int(line.split()[1]) / 1024
