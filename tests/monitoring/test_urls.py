"""The URLs, as balancers, monitors and people meet them."""

import logging

import pytest
from asgiref.sync import async_to_sync
from django.contrib.auth.models import Permission
from django.test import AsyncClient, Client

from django_leasejobs.middleware import HealthMiddleware
from django_leasejobs.models import Job
from django_leasejobs.monitoring import views
from tests.monitoring.helpers import (
    BEARER,
    TOKEN,
    ago,
    leased,
    problems,
    schedule_row,
    waited,
    worker_row,
)
from tests.testapp.jobs import basics

pytestmark = pytest.mark.django_db

HEALTH, LIVE, METRICS = "/leasejobs/health/", "/leasejobs/health/live/", "/leasejobs/metrics/"
FIRST = "django_leasejobs.middleware.HealthMiddleware"


class UnderJobs(HealthMiddleware):
    prefix = "/jobs"


@pytest.fixture
def stuck():
    waited(basics.noop.using(queue="billing").enqueue())


@pytest.fixture(params=["urls", "middleware"])
def either_way(request, settings):
    if request.param == "middleware":
        settings.MIDDLEWARE = [FIRST, *settings.MIDDLEWARE]


@pytest.mark.usefixtures("stuck", "either_way")
def test_anyone_gets_the_status_and_no_more(client):
    response = client.get(HEALTH)
    assert (response.status_code, response.json()) == (
        503,
        {"status": "failing", "failing": ["age"]},
    )
    assert "no-store" in response["Cache-Control"]
    assert not response.cookies
    head = client.head(HEALTH)
    assert (head.status_code, head.content) == (503, b"")
    assert client.options(HEALTH).status_code == 503
    assert Client(enforce_csrf_checks=True).post(HEALTH).status_code == 405
    assert client.get(LIVE).json() == {"status": "ok", "failing": []}
    assert client.get(METRICS).status_code == 401


@pytest.mark.usefixtures("stuck")
@pytest.mark.parametrize(
    ("token", "header", "accepted"),
    [
        (TOKEN, f"Bearer {TOKEN}", True),
        (f"{TOKEN}\n", f"bearer  {TOKEN} ", True),
        ("voilà", "Bearer voilà".encode().decode("latin-1"), True),
        (TOKEN, f"Bearer {TOKEN}x", False),
        (TOKEN, "Bearer é😀", False),
        (TOKEN, f"Basic {TOKEN}", False),
        (None, "Bearer None", False),
        ("", "Bearer ", False),
    ],
)
def test_details_need_the_token(client, configure, token, header, accepted):
    configure(TOKEN=token)
    headers = {"Authorization": header}
    assert (b"billing" in client.get(HEALTH, headers=headers).content) is accepted
    assert client.get(METRICS, headers=headers).status_code == (200 if accepted else 401)


@pytest.mark.usefixtures("stuck", "either_way")
@pytest.mark.parametrize(("staff", "may_view"), [(True, True), (True, False), (False, True)])
def test_details_need_staff_with_permission(client, django_user_model, staff, may_view):
    user = django_user_model.objects.create(username="kim", is_staff=staff)
    if may_view:
        user.user_permissions.add(Permission.objects.get(codename="view_job"))
    client.force_login(user)
    assert ("problems" in client.get(HEALTH).json()) is (staff and may_view)
    assert client.get(METRICS).status_code == (200 if staff and may_view else 401)


@pytest.mark.usefixtures("stuck")
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("?queue=&check=", ["age", "schedules"]),
        ("?queue=billing", ["age"]),
        ("?queue=default", ["schedules"]),
        ("?queue=mail", []),
        ("?queue=mail,+billing", ["age"]),
        ("?queue=default&queue=billing", ["age", "schedules"]),
        ("?check=Schedules", ["schedules"]),
        ("?check=database,dead-letters", []),
        ("?check=schedules&queue=billing", []),
    ],
)
def test_the_query_narrows_it(client, query, expected):
    schedule_row(next_run_at=ago(400))
    assert [check for check, _ in problems(client, query)] == expected


@pytest.mark.usefixtures("stuck")
def test_a_misspelled_queue_is_pointed_out_but_not_to_strangers(client, caplog, monkeypatch):
    monkeypatch.setattr(views, "_logged", set())
    warning = "No job, handler or worker uses the queue “biling”. Did you mean 'billing'?"
    assert client.get(f"{HEALTH}?queue=biling").json() == {"status": "ok", "failing": []}
    assert caplog.text.count(warning) == 1
    response = client.get(f"{HEALTH}?queue=biling,default", headers=BEARER)
    assert (response.status_code, response.json()["warnings"]) == (200, [warning])
    assert caplog.text.count(warning) == 1
    for n in range(12):
        client.get(HEALTH, {"queue": [f"q{n}-{m}" for m in range(50)]})
    assert len(caplog.records) == 100


def test_a_queue_that_is_in_use_gets_no_warning(client):
    basics.noop.using(queue="later", delay=60).enqueue()
    leased(basics.noop.using(queue="running").enqueue())
    worker_row(["served"], dead_for=60)
    query = {"queue": "default,later,running,served"}
    assert "warnings" not in client.get(HEALTH, query, headers=BEARER).json()


def test_a_queue_is_known_after_its_jobs_were_pruned(client, workers):
    basics.noop.using(queue="rare").enqueue()
    workers.burst()
    Job.objects.all().delete()
    assert "warnings" not in client.get(HEALTH, {"queue": "rare"}, headers=BEARER).json()


@pytest.mark.parametrize(
    ("query", "message"),
    [("check=ages", "Did you mean 'age'?"), ("queue=%00", "one word"), ("check=<b>", "no check")],
)
def test_a_bad_query_gets_a_400_that_says_why(client, query, message):
    response = client.get(f"{HEALTH}?{query}")
    assert (response.status_code, response["Content-Type"]) == (400, "application/json")
    assert message in response.json()["error"]


@pytest.mark.usefixtures("stuck")
def test_a_failing_probe_is_not_logged_as_a_server_error(client, caplog):
    with caplog.at_level(logging.WARNING):
        assert client.get(HEALTH).status_code == 503
    assert caplog.records == []


def test_the_projects_login_and_cache_middleware_leave_the_urls_alone(client, settings):
    settings.MIDDLEWARE = [
        "django.middleware.cache.UpdateCacheMiddleware",
        *settings.MIDDLEWARE,
        "django.contrib.auth.middleware.LoginRequiredMiddleware",
        "django.middleware.cache.FetchFromCacheMiddleware",
    ]
    assert client.get(METRICS, headers=BEARER).status_code == 200
    assert client.get(METRICS).status_code == 401
    assert client.get(HEALTH).status_code == 200
    waited(basics.noop.enqueue())
    assert client.get(HEALTH).status_code == 503


@pytest.mark.usefixtures("stuck")
@pytest.mark.parametrize("kind", ["wsgi", "asgi"])
def test_the_middleware_answers_by_bare_address_over_plain_http(settings, kind):
    def status(path):
        get = Client().get if kind == "wsgi" else async_to_sync(AsyncClient().get)
        return get(path).status_code

    settings.SECURE_SSL_REDIRECT, settings.ALLOWED_HOSTS = True, ["shop.example"]
    rest = ["django.middleware.security.SecurityMiddleware", *settings.MIDDLEWARE]
    settings.MIDDLEWARE = rest
    assert status(LIVE) == 400
    settings.MIDDLEWARE = [FIRST, *rest]
    assert [status(path) for path in (LIVE, LIVE[:-1], HEALTH, HEALTH[:-1])] == [200, 200, 503, 503]
    assert [status(path) for path in ("/admin/", f"{HEALTH}x", f"/x{LIVE}")] == [400] * 3
    settings.MIDDLEWARE = [f"{__name__}.UnderJobs", *rest]
    assert [status("/jobs/health/live/"), status(LIVE)] == [200, 400]
