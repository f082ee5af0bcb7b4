"""Every page of the admin with 5,000 jobs against five million, and a replay of 100,000 letters."""

import time

from .harness import median_seconds, peak_megabytes, run

PAGES = (
    "queue/",
    "deadletter/",
    "deadletter/?show=open",
    "deadletter/?show=replayed",
    "deadletter/?cause=cause0",
    "deadletter/?q=n=7",
    "deadletter/1/change/",
    "deadletter/edit/1/",
    "deadletter/replay/?all=1&cause=cause0",
    "job/",
    *(f"job/?state={s}" for s in ("scheduled", "blocked", "ready", "leased", "done", "dead")),
    "job/?state=cancelled",
    "job/?queue=nowhere",
    "job/?state=ready&name=nothing",
    "job/?q=1",
    "job/?q=nothing",
    "job/?batch=1",
    "job/{waiting}/change/",
    "job/cancel/?all=1&state=ready",
    "schedule/",
    "schedule/1/change/",
    "batch/",
    "batch/1/change/",
    "worker/",
    "worker/1/change/",
)


def grow(bench, jobs):
    """Add so many jobs, of which 2% are dead. The done come last, and so bury all the others."""

    def share(part):
        return max(int(jobs * part), 1)

    bench.fill(share(0.02), state="dead")
    bench.sql("""
        INSERT INTO leasejobs_deadletter
            (job_id, token, name, queue, error, exception, frame, cause, died_at)
        SELECT id, 1, name, queue, 'KeyError: ' || id, 'KeyError', 'app.work',
            'cause' || CASE WHEN mod(id, 5) = 0 THEN mod(id / 5, 20) ELSE 0 END,
            now() - id * interval '10 ms'
        FROM leasejobs_job WHERE state = 'dead' ORDER BY id ON CONFLICT DO NOTHING""")
    bench.fill(share(0.04), state="ready", queue="'queue' || mod(n, 2)")
    bench.fill(share(0.02), state="scheduled")
    bench.fill(share(0.02), state="blocked", limit_key="'limit'", batch_id=1)
    bench.fill(8, state="leased", leased_by="'w1'", leased_until="now() + interval '1 hour'")
    bench.fill(share(0.9), state="done")
    bench.sql("""
        UPDATE leasejobs_batch SET (total, first_member_id, last_member_id) = (
            SELECT count(*), min(id), max(id) FROM leasejobs_job
            WHERE batch_id = 1 AND state = 'blocked')""")
    bench.sql("VACUUM (ANALYZE, INDEX_CLEANUP OFF)")


def furnish(bench):
    """A worker, a schedule, a batch, and a day's totals of twenty handlers."""
    from django.utils import timezone

    from django_leasejobs.models import Batch, Schedule
    from tests.support.console import worker
    from tests.testapp.jobs.basics import noop

    worker()
    Schedule.objects.create(name="nightly", handler=noop.name, cron="0 3 * * *")
    Batch.objects.create(created_at=timezone.now())
    bench.sql("""
        INSERT INTO leasejobs_total (span, start, queue, name, measure, value)
        SELECT span, date_trunc(span, now()) - n * CAST('1 ' || span AS interval), 'default',
            'handler' || handler, measure, 10
        FROM (VALUES ('minute', 119), ('hour', 47)) AS spans (span, kept),
            generate_series(0, kept) AS n, generate_series(1, 20) AS handler,
            unnest('{done,failed,run_count,run_sum,wait_count,wait_sum,run_le_1}'::text[])
                AS measure""")


def time_pages(client):
    from django_leasejobs.models import Job
    from tests.support.console import ROOT

    waiting = Job.objects.filter(state="ready").latest("due_at", "pk").pk

    def fetch(page):
        assert client.get(ROOT + page.format(waiting=waiting)).status_code == 200, page

    return {page: median_seconds(lambda page=page: fetch(page), 3) for page in PAGES}


def main(bench):
    from django_leasejobs.models import DeadLetter
    from tests.support.console import ROOT, operator

    client = operator(headers={"host": "localhost"})
    furnish(bench)
    grow(bench, 5000)
    small = time_pages(client)
    grow(bench, max(bench.scaled(5_000_000) - 5000, 1))
    for page, seconds in time_pages(client).items():
        allowed = max(3 * small[page], 0.5)
        what = f"{page} ({small[page] * 1000:.0f} ms with 5,000 jobs)"
        bench.report(what, seconds * 1000, f"at most {allowed * 1000:.0f}", unit="ms")

    letters, before, began = DeadLetter.objects.open().count(), peak_megabytes(), time.monotonic()
    client.post(f"{ROOT}deadletter/replay/?all=1")
    assert not DeadLetter.objects.open().exists()
    bench.report(f"replaying {letters:,} dead letters", time.monotonic() - began, unit="s")
    bench.report("growth of peak memory in that replay", peak_megabytes() - before, "flat", "MB")


if __name__ == "__main__":
    run(main)
