"""What monitoring costs: health with five million jobs, a flood of probes, and verify."""

import time

from tests.bench.harness import median_seconds, run

WATCHED = "tests.testapp.jobs.watched"


def fill(bench, jobs):
    """A fifth is done. The rest waits, which is all that monitoring looks at."""
    # Building the indexes afterwards is several times quicker than adding to them row by row.
    indexes = bench.sql("""
        SELECT indexname, indexdef FROM pg_indexes
        WHERE tablename = 'leasejobs_job' AND indexname <> 'leasejobs_job_pkey'""")
    bench.sql(f"DROP INDEX {', '.join(name for name, _ in indexes)}")
    share, queue = max(jobs // 10, 3), "'queue' || n % 3"
    young = {"queue": queue, "run_at": "now()", "due_at": "now()"}
    bench.fill(2 * share, state="done", queue=queue)
    bench.fill(5 * share, state="ready", **young)
    bench.fill(2 * share, state="scheduled", queue=queue)
    limited = f"{WATCHED}.limited"
    bench.fill(share, state="blocked", name=limited, limit_key=f"'{limited}'", **young)
    for _, definition in indexes:
        bench.sql(definition)
    bench.sql("ANALYZE")


def database_seconds(bench):
    """How long this database's sessions have been at work, once those that ended have reported."""
    bench.sql("SELECT pg_stat_clear_snapshot()")
    query = "SELECT active_time FROM pg_stat_database WHERE datname = current_database()"
    return bench.sql(query)[0][0] / 1000


def main(bench):
    from django.test import Client

    from django_leasejobs import monitoring
    from django_leasejobs.monitoring import probes
    from django_leasejobs.monitoring.verification import misfits
    from tests.monitoring.helpers import worker_row
    from tests.support.waiting import wait_for

    client = Client(SERVER_NAME="localhost")

    def probe():
        assert client.get("/leasejobs/health/").status_code == 200

    def fresh_probe():
        probes._health._fresh_at = 0.0  # Or the shared answer would be measured.
        probe()

    def wait_until_alone():
        others = """
            SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
              AND backend_type = 'client backend' AND pid <> pg_backend_pid()"""
        wait_for(lambda: time.sleep(0.5) or bench.sql(others) == [(0,)])

    # Only reads are measured, and the log would double the time that filling takes.
    bench.sql("ALTER TABLE leasejobs_job SET UNLOGGED")
    bench.sql("SET maintenance_work_mem = '256MB'")
    worker_row()
    fill(bench, 5000)
    small = median_seconds(fresh_probe, 51)
    jobs = bench.scaled(5_000_000)
    fill(bench, jobs - 5000)
    large = median_seconds(fresh_probe, 51)
    bench.report("health/ with 5,000 jobs", small * 1000, unit="ms")
    bench.report(f"health/ with {jobs:,} jobs", large * 1000, unit="ms")
    bench.report("  against 5,000", large / small, "at most 2", unit="x")

    wait_until_alone()
    before, began, count = database_seconds(bench), time.monotonic(), max(bench.scaled(800), 300)
    for number in range(count):
        time.sleep(max(began + number / 100 - time.monotonic(), 0))
        probe()
    seconds = time.monotonic() - began
    wait_until_alone()
    busy = 100 * (database_seconds(bench) - before) / seconds
    what = f"database time under {count / seconds:.0f} probes a second, of one core"
    bench.report(what, busy, "under 2", unit="%")

    bench.report("the whole snapshot", median_seconds(monitoring.snapshot, 3) * 1000, unit="ms")
    began = time.monotonic()
    assert misfits() == []
    bench.report("verify", time.monotonic() - began, unit="s")


if __name__ == "__main__":
    run(main)
