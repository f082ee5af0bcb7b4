"""The overview, workers, batches and schedules."""

from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from django.contrib.admin.models import LogEntry
from django.db import connection
from django.utils import timezone

from django_leasejobs import batch
from django_leasejobs.admin.charts import charts
from django_leasejobs.admin.handler_times import Histogram, cautions
from django_leasejobs.models import Batch, Job, Schedule, Total
from django_leasejobs.monitoring import take_snapshot
from django_leasejobs.testing import drain
from tests.support.console import ROOT, kill, lease, operator, words, worker
from tests.testapp.jobs.basics import divide, noop
from tests.testapp.jobs.console import charge, without_arguments

pytestmark = pytest.mark.django_db

OVERVIEW = f"{ROOT}queue/"
FORM = {"name": "new", "handler": noop.name, "catch_up": "latest", "overlap": "allow"}


@pytest.fixture
def client(db):
    return operator()


def total(span, start, queue="default", name=without_arguments.name, **measures):
    for measure, value in measures.items():
        Total.objects.create(
            span=span, start=start, queue=queue, name=name, measure=measure, value=value
        )


def test_the_overview_leads_with_the_oldest_queue_and_says_what_is_wrong(client):
    assert "Healthy" in words(client.get(OVERVIEW))
    noop.enqueue()
    noop.using(queue="slow").enqueue()
    Job.objects.filter(queue="slow").update(due_at=timezone.now() - timedelta(hours=3))
    Schedule.objects.create(name="nightly", handler=noop.name, every=60)
    Schedule.objects.update(next_run_at=timezone.now() - timedelta(hours=5))
    page = client.get(OVERVIEW)
    assert [queue.name for queue, _ in page.context["queues"][:2]] == ["slow", "default"]
    assert "has waited 3 h, and the limit is 5 min. No live worker serves" in words(page)
    assert "Overdue schedules nightly 5 h late not fired" in words(page)


def test_a_queue_without_an_age_says_why_it_has_none(client):
    worker(handlers=[charge.name])
    noop.using(queue="later", delay=600).enqueue()
    lease(charge.enqueue(1, "same"))
    charge.enqueue(2, "same")
    page = words(client.get(OVERVIEW))
    assert "later none is due" in page
    assert "default held by a limit" in page


@pytest.mark.postgres
def test_the_overview_names_an_old_transaction(client, monkeypatch):
    monkeypatch.setattr(take_snapshot, "OLD_SECONDS", 0)
    info = connection.connection.info
    with psycopg.connect(info.dsn, password=info.password, application_name="export") as other:
        other.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        page = client.get(OVERVIEW)
    # On a shared server, another database's transaction may be the oldest.
    old = page.context["state"].old_transaction
    assert f"SELECT pg_terminate_backend({old.pid})" in words(page)


def test_charts_put_each_total_in_its_minute():
    now = datetime(2027, 1, 31, 12, 0, 30, tzinfo=UTC)
    minute = now.replace(second=0)
    total("minute", minute, done=10, wait_sum=6, wait_count=3)
    total("minute", minute, queue="other", done=30)
    total("minute", minute - timedelta(minutes=59), done=20, dead=1)
    total("minute", minute - timedelta(minutes=60), done=999)
    done, failed, dead, wait = charts("minute", now, None)
    assert done.bars == [(1, 50, "11:01  20"), (591, 100, "12:00  40")]
    assert [c.headline for c in (done, failed, dead, wait)] == ["60", "0", "1", "2 s"]
    assert charts("minute", now, "other")[0].headline == "30"


def test_percentiles_lie_within_their_buckets():
    runs = Histogram({0.5: 50, 1: 45, 10: 4, float("inf"): 1}, 90_000)
    assert [runs.percentile(s) for s in (0.25, 0.5, 0.95, 0.97, 1)] == [
        0.375,
        0.5,
        1,
        7.5,
        86400,
    ]
    assert Histogram({}, 0).percentile(0.5) is None
    assert cautions(Histogram({10: 9}, 9 * 6), 10, 25) == cautions(runs, None, None) == []


def test_a_handler_near_its_timeout_or_over_the_grace_is_pointed_out(client):
    hour = timezone.now().replace(minute=0, second=0, microsecond=0)
    total("hour", hour, done=100, run_count=100, run_sum=800, run_le_10=100)
    worker(grace=5)
    worker("elsewhere", grace=1, queues=["other"])
    page = words(client.get(OVERVIEW))
    assert "Near its timeout of 10 s. Outlasts the shutdown grace of 5 s" in page
    assert "100 0 0 8 s" in page


def test_workers_show_their_jobs_and_whether_they_live(client):
    live = worker("w1", queues=["a", "b"])
    worker("w0", expires_at=timezone.now() - timedelta(minutes=1))
    lease(job := noop.enqueue())
    page = words(client.get(f"{ROOT}worker/"))
    assert page.index("w1 live jobs-1 a, b 1 8") < page.index("w0 silent jobs-1 all 0 8")
    assert f"#{job.pk} {noop.name}" in words(client.get(f"{ROOT}worker/{live.pk}/change/"))


def test_async_slots_are_shown_for_the_workers_that_have_them(client):
    plain = worker("w1")
    assert "Async slots" not in words(client.get(f"{ROOT}worker/"))
    assert "Async slots" not in words(client.get(f"{ROOT}worker/{plain.pk}/change/"))
    wide = worker("w2", async_slots=500)
    assert "w2 live jobs-1 all 0 8 500" in words(client.get(f"{ROOT}worker/"))
    assert "Async slots 500" in words(client.get(f"{ROOT}worker/{wide.pk}/change/"))


def test_a_batch_has_a_progress_bar_and_cancelling_it_cancels_its_members(client):
    with batch() as members:
        members.add_many(divide, ({"a": n} for n in range(4)))
    first, second, *_ = Job.objects.order_by("pk")
    Job.objects.filter(pk=first.pk).update(state="done", finished_at=timezone.now())
    kill(second)
    pk = Batch.objects.get().pk
    for path in ("batch/", "batch/?show=open", f"batch/{pk}/change/"):
        page = client.get(ROOT + path).content.decode()
        assert 'aria-valuenow="1" aria-valuemax="4"' in page
        assert f"{ROOT}job/?batch={pk}&amp;state=dead" in page
    client.post(f"{ROOT}batch/cancel/{pk}/")
    assert Job.objects.filter(state="cancelled").count() == 2


def test_a_schedule_shows_five_occurrences_in_its_zone_and_backfills_in_it(client):
    typed = {"cron": " 30 2 * * * ", "timezone": "asia/tokyo", "kwargs": '{"n": 1}'}
    page = client.post(f"{ROOT}schedule/add/", FORM | typed, follow=True)
    assert words(page).count("02:30:00 JST") == 5
    url = f"{ROOT}schedule/backfill/{Schedule.objects.get().pk}/"
    assert "Write a date" in words(client.post(url, {"start": "2020-02-30", "end": "x"}))
    assert "after its end" in words(client.post(url, {"start": "2020-02-02", "end": "2020-01-01"}))
    page = client.post(url, {"start": "2020-01-01 02:30", "end": "2020-01-03"}, follow=True)
    assert "backfilled 3 2020-01-01 02:30:00 JST 2020-01-03 02:30:00 JST" in words(page)
    assert [job.kwargs for job in Job.objects.all()] == [{"n": 1}] * 3


@pytest.mark.parametrize(
    ("typed", "field"),
    [
        ({"cron": "61 * * * *"}, "cron"),
        ({"every": "often"}, "every"),
        ({"every": "1h", "timezone": "Mars/Olympus"}, "timezone"),
        ({"every": "1h", "handler": "os.system"}, "handler"),
        ({"every": "1h", "kwargs": "{"}, "kwargs"),
        ({"every": "1h", "name": "taken"}, "name"),
        ({"every": "1h", "priority": 10**9}, "priority"),
    ],
)
def test_a_schedule_that_could_not_fire_is_refused_at_its_field(client, typed, field):
    Schedule.objects.create(name="taken", handler=noop.name, every=60)
    page = client.post(f"{ROOT}schedule/add/", FORM | typed)
    assert field in page.context["form"].errors
    assert Schedule.objects.count() == 1


def test_an_edit_of_a_schedule_logs_the_fields_and_not_their_values(client):
    schedule = Schedule.objects.create(name="new", handler=noop.name, every=90)
    url = f"{ROOT}schedule/edit/{schedule.pk}/"
    shown = {field.name: field.value() or "" for field in client.get(url).context["form"]}
    client.post(url, shown | {"kwargs": '{"token": "hush"}'})
    assert LogEntry.objects.get().change_message == "Changed the schedule “new”: kwargs."
    assert Schedule.objects.values_list("every", "kwargs").get() == (90, {"token": "hush"})


def test_a_schedule_that_is_declared_in_code_cannot_be_edited_or_deleted(client):
    schedule = Schedule.objects.create(name="old", handler=noop.name, every=60)
    Schedule.objects.update(declared=True)
    for verb in ("edit", "remove"):
        url = f"{ROOT}schedule/{verb}/{schedule.pk}/"
        assert url not in client.get(f"{ROOT}schedule/{schedule.pk}/change/").content.decode()
        assert client.post(url, FORM | {"every": "1h"}).status_code == 403


def test_a_schedule_whose_job_is_dead_is_not_shown_as_active(client):
    schedule = Schedule.objects.create(name="sum", handler=divide.name, every=86400, args=[1])
    pages = [f"{ROOT}schedule/?q=sum", f"{ROOT}schedule/{schedule.pk}/change/"]
    assert all(" active " in words(client.get(page)) for page in pages)
    drain(now=schedule.next_run_at, follow_retries=True)
    assert all(" failing " in words(client.get(page)) for page in pages)
