"""Finding jobs in a table of any size, and what a job's page says."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from django_leasejobs import actions, batch
from django_leasejobs.admin import pagination
from django_leasejobs.db.time_limits import TooSlow, within
from django_leasejobs.models import Batch, Job
from tests.support.console import ROOT, VIEW, kill, lease, operator, staff, words, worker
from tests.testapp.jobs import console as handlers
from tests.testapp.jobs.basics import divide, echo, keyed, noop

pytestmark = pytest.mark.django_db

JOBS = f"{ROOT}job/"


@pytest.fixture
def client(db):
    return operator()


@pytest.fixture
def small_bounds(monkeypatch):
    for name, value in {
        "PAGE_SIZE": 3,
        "MAX_INDEXED": 5,
        "WINDOW_SIZE": 4,
        "SHORT_SCAN": 0,
    }.items():
        monkeypatch.setattr(pagination, name, value)


def found(client, **query):
    return [job.pk for job in client.get(JOBS, query).context["jobs"]]


def walk(client, **query):
    page, ids = client.get(JOBS, query), []
    while True:
        ids += [job.pk for job in page.context["jobs"]]
        if not page.context["next_url"]:
            return ids
        page = client.get(page.context["next_url"])


def detail(client, job):
    return words(client.get(f"{JOBS}{job.pk}/change/"))


def test_each_filter_shows_its_jobs_and_no_others(client):
    jobs = {
        state: echo.enqueue(state) for state in ("ready", "leased", "done", "dead", "cancelled")
    }
    jobs["scheduled"] = echo.using(delay=60).enqueue(1)
    jobs["blocked"] = handlers.charge.enqueue(1, "x")
    lease(jobs["leased"])
    kill(jobs["dead"])
    actions.cancel(jobs["cancelled"])
    Job.objects.filter(pk=jobs["done"].pk).update(state="done", finished_at=timezone.now())
    for state, job in jobs.items():
        assert found(client, state=state) == found(client, state=state, queue="default") == [job.pk]
        assert found(client, state=state, name=job.name) == [job.pk]
        assert (
            found(client, state=state, queue="other") == found(client, state=state, name="x") == []
        )
    assert found(client, worker="w1") == [jobs["leased"].pk]
    assert found(client, name=f" {handlers.charge.name} ") == [jobs["blocked"].pk]


def test_ready_jobs_stand_in_the_order_in_which_they_run(client):
    jobs = [noop.using(priority=priority).enqueue().pk for priority in (0, 5, 0)]
    assert found(client, state="ready") == [jobs[1], jobs[0], jobs[2]]


@pytest.mark.parametrize("reveal", [True, False])
def test_search_finds_by_id_key_and_argument(client, reveal):
    client = client if reveal else staff(*VIEW)
    by_position, by_name = keyed.enqueue(900004).pk, keyed.enqueue(account=9000044).pk
    text = echo.enqueue({"to": ['Ada "%_\\ é']}).pk
    for typed in ("900004", "account=900004", " account = '900004' ", "900004:2027-01"):
        assert found(client, q=typed) == [by_position], typed
    assert found(client, q="account=9000044") == found(client, q=f"#{by_name}") == [by_name]
    assert found(client, q='ada "%_\\ é') == [text]
    assert found(client, q="period=900004") == found(client, q="%%") == []
    assert found(client, q="ada") == ([text] if reveal else [])


def test_a_search_without_an_index_is_bounded_says_so_and_can_go_on(client, small_bounds):
    old, held = echo.enqueue("needle").pk, keyed.enqueue(1).pk
    noop.enqueue_many({} for _ in range(12))
    page = client.get(JOBS, {"q": "needle"})
    assert "4 rows were searched. Older ones were not. Search further" in words(page)
    assert not page.context["jobs"]
    assert walk(client, q="needle") == [old]
    assert found(client, q=str(old))[:1] == [old]
    assert found(client, q="1:2027-01") == [held]


def test_paging_shows_every_job_once(client, small_bounds):
    ids = [echo.enqueue("same").pk for _ in range(11)][::-1]
    assert walk(client) == walk(client, q="same") == walk(client, state="ready", q="same") == ids
    assert "5+ in all" in words(client.get(JOBS, {"state": "ready"}))
    assert walk(client, state="ready") == ids[::-1][:5] + ids


def test_the_members_of_an_old_batch_are_found_at_once(client, small_bounds):
    with batch() as members:
        members.add_many(noop, [{}, {}])
    ids = list(Job.objects.order_by("pk").values_list("pk", flat=True))
    noop.enqueue_many({} for _ in range(12))
    assert found(client, batch=Batch.objects.get().pk) == ids[::-1]
    assert found(client, batch=Batch.objects.get().pk, state="ready") == ids[::-1]


def test_a_slow_statement_is_stopped_and_the_connection_goes_on():
    endless = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    with pytest.raises(TooSlow), within(0.05):
        connection.cursor().execute(endless)
    with within(30):
        assert Job.objects.count() == 0
    if connection.vendor == "postgresql":
        assert connection.cursor().execute("SHOW statement_timeout").fetchone() == ("0",)


def test_lists_read_no_large_column_and_no_more_for_more_rows(client):
    def queries(path):
        with CaptureQueriesContext(connection) as captured:
            page = client.get(ROOT + path)
        assert "xxxxx" not in words(page)
        assert not any('."result"' in q["sql"] or "traceback" in q["sql"] for q in captured)
        return len(captured)

    kill(echo.enqueue("x" * 100_000))
    few = [queries("job/"), queries("deadletter/?show=open")]
    for n in range(10):
        kill(echo.enqueue(n))
    assert [queries("job/"), queries("deadletter/?show=open")] == few


@pytest.mark.parametrize(
    "path",
    [
        "job/?state=nope&before=x&skip=-1&batch=99999999999999999999999",
        "job/?q=%00&queue=%ff",
        "job/?q=99999999999999999999999999",
        "job/?q=(%5B*%5C",
        "job/?state=ready&q=noop&skip=9223372036854775807",
        "job/abc/change/",
        "job/99999999999999999999999/change/",
        "job/cancel/404/",
        "deadletter/?skip=9223372036854775807",
        "schedule/?page=x&q=%00",
        "queue/?queue=%00",
        "queue/pause/?queue=a,b",
        "queue/pause/",
    ],
)
def test_a_mistyped_address_gives_a_page(client, path):
    noop.enqueue()
    assert client.get(ROOT + path, follow=True).status_code == 200


def test_the_page_says_why_a_job_is_not_running(client):
    later, first, second = noop.using(delay=600).enqueue(), noop.enqueue(), noop.enqueue()
    assert "not due until" in detail(client, later)
    assert "No live worker serves the queue" in detail(client, first)
    worker(handlers=[])
    assert "knows the handler" in detail(client, first)
    assert "1 job is ahead of it" in detail(client, second)
    actions.pause("default")
    assert "has been paused" in detail(client, first)
    lease(first, leased_until=timezone.now() - timedelta(minutes=1))
    assert "Why this job is not running Its lease expired" in detail(client, first)


def test_the_page_has_progress_checkpoint_and_the_limit_with_its_holders(client):
    holder, waiter = handlers.charge.enqueue(1, "pw"), handlers.charge.enqueue(2, "pw")
    lease(holder, progress_done=1500, progress_total=6000, checkpoint={"row": 1500})
    assert 'Progress 1,500 / 6,000 Checkpoint { "row": 1500 }' in detail(client, holder)
    page = client.get(f"{JOBS}{waiter.pk}/change/")
    assert f"Limit {handlers.charge.name} pw 1 at once" in words(page)
    assert f'held by <a href="{JOBS}{holder.pk}/change/">' in page.content.decode()


def test_every_failed_attempt_can_be_reached(client):
    job = divide.enqueue(1)
    for _ in range(21):
        actions.replay(kill(job))
    assert "Traceback of attempt 21 " in detail(client, job)
    assert "Traceback of attempt 1 " in words(client.get(f"{JOBS}{job.pk}/change/?attempts=2"))


def test_showing_a_job_never_calls_its_handler(client):
    assert "knows no handler" not in detail(client, handlers.without_arguments.enqueue())
    assert handlers.CALLS == []


@pytest.mark.parametrize(
    ("change", "notice"),
    [
        ("name = 'gone.away'", "knows no handler named gone.away"),
        ("name = 'console.former_name'", "do not fit the handler as it is now"),
        ("""args = '[{"$type":"later","value":1}]'""", "unreadable"),
        ("kwargs = 'not json'", "unreadable"),
    ],
)
def test_pages_render_when_the_code_no_longer_fits_a_job(client, change, notice):
    letter = kill(divide.enqueue(1))
    connection.cursor().execute(f"UPDATE leasejobs_job SET {change}")
    for user in (client, staff(*VIEW)):
        assert notice in detail(user, letter.job)
        for path in ("job/?q=1", "deadletter/", f"deadletter/{letter.pk}/change/"):
            assert user.get(ROOT + path).status_code == 200
    edit = f"{ROOT}deadletter/edit/{letter.pk}/"
    assert client.get(edit).status_code == 200
    client.post(edit, {"args": "[]" if "former" in change else "[1]"})
    assert Job.objects.get().state == "ready"


@pytest.mark.parametrize("query", ["state__exact=scheduled", "state=Scheduled", "q=basics.ECHO"])
def test_jobs_are_found_by_what_people_type(client, query):
    wanted, other = echo.using(delay=60).enqueue(1), noop.enqueue()
    page = client.get(f"{JOBS}?{query}").content.decode()
    assert f"{JOBS}{wanted.pk}/change/" in page
    assert f"{JOBS}{other.pk}/change/" not in page
