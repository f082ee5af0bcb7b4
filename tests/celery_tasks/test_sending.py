"""A message becomes a job, with its options and with arguments that people can read."""

import asyncio
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from uuid import uuid4

import pytest
from celery import chord
from django.contrib.auth.models import Permission
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command
from django.db import transaction
from django.utils import timezone
from kombu import Exchange, Queue
from kombu.exceptions import ContentDisallowed

from django_leasejobs import actions
from django_leasejobs.core import registry
from django_leasejobs.core.handlers import as_handler
from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.testing import drain
from django_leasejobs.values import payloads
from tests.support.workers import ROOT, environment
from tests.testapp import celery_app as shop
from tests.testapp.celery_app import add, app, calls, echo


class Basket:
    unpickled = 0

    def __reduce__(self):
        return _unpickle, ()


def _unpickle():
    Basket.unpickled += 1
    return Basket()


def test_a_task_is_a_job_under_its_own_name():
    result = add.delay(1, y=2)
    job = Job.objects.get()
    assert (job.name, job.queue, job.task_id) == ("shop.add", "celery", result.id)
    assert (job.args, job.kwargs, result.state) == ([1], {"y": 2}, "PENDING")
    assert drain() == 1
    assert (result.get(), Job.objects.get().result) == (3, 3)


def test_a_task_shares_the_fate_of_its_transaction():
    with transaction.atomic():
        add.delay(1, 2)
        transaction.set_rollback(True)
    assert not Job.objects.exists()


def test_calling_options_become_the_jobs_own():
    eta, end = (timezone.now() + timedelta(hours=hours) for hours in (1, 2))
    add.apply_async((1, 2), eta=eta, expires=end, queue="sums", priority=7, task_id="mine")
    job = Job.objects.get()
    assert (job.state, job.run_at, job.expires_at) == ("scheduled", eta, end)
    assert (job.queue, job.priority, job.task_id) == ("sums", 7, "mine")


def test_priorities_are_capped_and_can_have_the_order_of_redis(configure):
    add.apply_async((1, 2), priority=255)
    configure(broker_transport_options={"lowest_priority_first": True})
    add.apply_async((1, 2), priority=9)
    assert [job.priority for job in Job.objects.order_by("pk")] == [100, -9]


def test_routes_and_exchanges_choose_one_queue(monkeypatch):
    shop.routed.delay()
    feeds = Exchange("feeds", "topic")
    monkeypatch.setitem(app.amqp.queues, "feeds", Queue("feeds", feeds, "feed.#"))
    echo.apply_async([1], exchange="feeds", routing_key="feed.import.rss")
    assert [job.queue for job in Job.objects.order_by("pk")] == ["mail", "feeds"]
    with pytest.raises(InvalidOption, match="leads to 0 of task_queues"):
        echo.apply_async([1], exchange="feeds", routing_key="feeder")


def test_the_request_has_what_was_sent():
    names = ("id", "root_id", "headers", "retries", "timelimit", "called_directly", "shadow")
    options = {"headers": {"actor": "ann"}, "time_limit": 9, "shadow": "other"}
    result = shop.request_of.apply_async(names, **options)
    drain()
    assert result.get() == [result.id, result.id, {"actor": "ann"}, 0, [9, None], False, "other"]


def test_a_task_that_this_process_lacks_can_be_sent():
    app.send_task("elsewhere.report", [1], {"full": True})
    assert Job.objects.values_list("name", "args").get() == ("elsewhere.report", [1])


def test_a_call_that_cannot_run_is_refused(settings):
    with pytest.raises(InvalidArguments, match=r"shop\.add: missing a required argument"):
        app.send_task("shop.add", [1])
    with pytest.raises(InvalidArguments, match="MAX_PAYLOAD"):
        echo.delay("x" * 2**20)
    assert not Job.objects.exists()


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    "value", [Decimal("1.50"), uuid4(), datetime(2027, 1, 1, tzinfo=UTC), b"\xff", "\0", 1e999]
)
def test_what_celerys_json_carries_arrives_and_returns(value, compression):
    result = echo.apply_async([value], compression=compression)
    drain()
    assert calls == [value] == [result.get()]


def test_only_the_attempt_unpickles_and_the_rest_stays_readable(admin_client):
    add.apply_async(([Basket()], [2]), serializer="pickle", ignore_result=True)
    job, before = Job.objects.get(), Basket.unpickled
    assert job.args == [{"$serialized": 0}, [2]]
    for page in ("", f"{job.pk}/change/"):
        assert (
            admin_client.get(f"/admin/django_leasejobs/job/{page}", follow=True).status_code == 200
        )
    assert Basket.unpickled == before
    drain()
    assert (Basket.unpickled, Job.objects.get().state) == (before + 1, "done")


def test_a_serializer_that_is_not_accepted_is_never_decoded(configure):
    echo.apply_async([Basket()], serializer="pickle")
    configure(accept_content=["json"])
    before = Basket.unpickled
    with pytest.raises(ContentDisallowed, match="accept_content"):
        echo.apply_async([Basket()], serializer="pickle")
    with pytest.raises(ContentDisallowed):
        drain()
    assert (Basket.unpickled, Job.objects.get().state) == (before, "dead")


def test_secrets_are_masked_by_their_parameters_name(client, django_user_model):
    viewer = django_user_model.objects.create(username="viewer", is_staff=True)
    viewer.user_permissions.set(Permission.objects.filter(codename__startswith="view_"))
    client.force_login(viewer)
    shop.log_in.delay("ann", "hunter2-hunter2")
    drain(follow_retries=True)
    for page in (f"job/{Job.objects.get().pk}", f"deadletter/{DeadLetter.objects.get().pk}"):
        text = client.get(f"/admin/django_leasejobs/{page}/change/", follow=True).text
        assert "ann" in text
        assert "hunter2" not in text


def test_edited_arguments_are_what_a_replay_runs():
    result = add.delay(1, "2")
    drain(follow_retries=True)
    actions.replay(DeadLetter.objects.all(), args=[1, 2])
    drain()
    assert result.get() == 3


def test_a_task_can_be_enqueued_as_a_handler():
    job = as_handler(shop.routed).enqueue()
    drain()
    job = Job.objects.get(pk=job.pk)
    assert (job.queue, app.AsyncResult(job.task_id).state) == ("mail", "SUCCESS")


def test_a_rate_limit_spaces_the_starts():
    assert registry.require("shop.limited").options.rate == (1, 2.0)
    shop.limited.delay(), shop.limited.delay()
    assert (drain(), drain(advance=3)) == (1, 1)


def test_a_worker_of_release_1_cannot_decode_a_task():
    add.delay(1, 2), app.send_task("elsewhere.report"), as_handler(add).enqueue(1, 2)
    stored = Job.objects.extra(select={"text": "kwargs"}).values_list("text", flat=True)
    assert [payloads.needs_release_2(text) for text in stored] == [True] * 3


def test_a_project_without_celery_imports_none_of_it():
    code = """if True:
        import sys, django
        django.setup()
        from django_leasejobs.core import registry
        assert registry.find("shop.add") is None
        assert not {"celery", "kombu"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], env=environment(), cwd=ROOT, check=True)


def test_delay_on_commit_sends_after_the_commit(django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks(execute=True):
        shop.after_commit.delay_on_commit()
        assert not Job.objects.exists()
    assert Job.objects.get().name == "shop.after_commit"


def test_async_code_can_send_and_read_as_it_could_with_a_broker(transactional_db):
    async def view():
        result = chord([add.s(1, 2), add.s(3, 4)], shop.total.s()).delay()
        return result, result.state

    result, state = asyncio.run(view())
    drain()
    assert (state, result.get()) == ("PENDING", 10)


def test_the_admin_finds_a_task_by_its_id(admin_client):
    wanted, _ = shop.routed.delay(), add.delay(1, 2)
    found = admin_client.get("/admin/django_leasejobs/job/", {"q": wanted.id}, follow=True).text
    pages = [f"/job/{job.pk}/change/" for job in Job.objects.order_by("pk")]
    assert [page in found for page in pages] == [True, False]
    assert wanted.id in admin_client.get(f"/admin/django_leasejobs{pages[0]}").text


def test_a_person_is_offered_the_tasks_and_may_leave_out_the_module(admin_client):
    assert "shop.routed" in admin_client.get("/admin/django_leasejobs/job/enqueue/").text
    call_command("leasejobs", "enqueue", "routed")
    assert Job.objects.values_list("name", "queue").get() == ("shop.routed", "mail")
    with pytest.raises(CommandError, match=r"Did you mean 'shop\.routed'"):
        call_command("leasejobs", "enqueue", "shop.ruoted")


def test_the_old_task_protocol_carries_a_canvas_and_retries(configure, monkeypatch):
    configure(task_protocol=1)
    monkeypatch.setattr(app.amqp, "create_task_message", app.amqp.as_task_v1)
    result = chord([shop.retrying.s(0, 1) | add.s(1), add.s(3, 4)], shop.total.s()).delay()
    drain(follow_retries=True)
    assert result.get() == 9


def test_a_message_that_is_no_task_is_refused():
    with app.producer_or_acquire() as producer, pytest.raises(ImproperlyConfigured, match="only"):
        producer.publish({"order": 1}, routing_key="orders")
