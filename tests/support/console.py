"""Users, rows and addresses for the tests of the admin."""

import html
import re
from datetime import date, timedelta
from types import SimpleNamespace

from django.apps import apps
from django.contrib.auth.models import Permission, User
from django.test import Client
from django.utils import timezone

from django_leasejobs import actions, batch
from django_leasejobs.models import Batch, DeadLetter, Failure, Job, Once, Schedule, Worker
from django_leasejobs.schedules import actions as schedule_actions
from django_leasejobs.testing import drain
from tests.testapp.jobs import operated
from tests.testapp.jobs.basics import divide, noop

ROOT = "/admin/django_leasejobs/"
MODELS = ("queue", "deadletter", "job", "schedule", "batch", "worker")
VIEW = tuple(f"view_{model}" for model in MODELS)
SCHEDULE = {"name": "hourly", "handler": noop.name, "every": "1h"}
SCHEDULE |= {"catch_up": "latest", "overlap": "allow"}
RANGE = {"start": date.today() - timedelta(5), "end": date.today() - timedelta(3)}
# Every action: its address for `action`, its permissions, and what to type.
ACTIONS = [
    ("queue/pause/?queue=default", "pause_queue", {}),
    ("queue/resume/?queue=halted", "resume_queue", {}),
    ("job/enqueue/", "enqueue_job", {"handler": noop.name}),
    ("job/run/{job}/", "run_job", {}),
    ("job/run/?id={job}", "run_job", {}),
    ("job/cancel/{job}/", "cancel_job", {}),
    ("job/cancel/?all=1&state=scheduled", "cancel_job", {}),
    ("deadletter/replay/{letter}/", "replay_deadletter", {}),
    ("deadletter/replay/?all=1&cause=zero", "replay_deadletter", {}),
    ("deadletter/trial/?all=1&cause=zero", "replay_deadletter", {"sample": 1}),
    ("deadletter/edit/{letter}/", "edit_deadletter replay_deadletter", {"args": "[1, 2]"}),
    ("deadletter/discard/{letter}/", "discard_deadletter", {}),
    ("deadletter/discard/?id={letter}", "discard_deadletter", {}),
    ("job/send/{waiter}/", "send_event", {"event": "{event}"}),
    ("job/wake/{sleeper}/", "end_sleep", {}),
    ("deadletter/rewind/{failed}/", "replay_step replay_deadletter", {"step": "{step}"}),
    ("batch/cancel/{batch}/", "cancel_batch", {}),
    ("schedule/pause/{schedule}/", "pause_schedule", {}),
    ("schedule/resume/{resting}/", "resume_schedule", {}),
    ("schedule/run/{schedule}/", "run_schedule", {}),
    ("schedule/backfill/{schedule}/", "backfill_schedule", RANGE),
    ("schedule/edit/{schedule}/", "change_schedule", SCHEDULE),
    ("schedule/add/", "add_schedule", SCHEDULE),
    ("schedule/remove/{schedule}/", "delete_schedule", {}),
]


def every_permission():
    ours = Permission.objects.filter(content_type__app_label="django_leasejobs")
    return set(ours.values_list("codename", flat=True))


def staff(*permissions, **options):
    """A client that is logged in as a member of staff with just these permissions."""
    user = User.objects.create(username=f"user{User.objects.count()}", is_staff=True)
    user.user_permissions.set(Permission.objects.filter(codename__in=permissions))
    client = Client(**options)
    client.force_login(user)
    return client


def operator(**options):
    return staff(*every_permission(), **options)


def words(response):
    """What a reader sees on a page."""
    assert response.status_code == 200
    markup = response.content.decode().replace("<wbr>", "")
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def hidden_fields(response):
    """What a browser would send from a confirmation without being touched."""
    return {field.name: field.value() or "" for field in response.context["form"].hidden_fields()}


def filled_in(client, url, typed):
    """What a confirmation sends in order to act. A backfill's first press only counts."""
    form = hidden_fields(client.get(url, follow=True)) | typed
    return hidden_fields(client.post(url, form)) | typed if "counted" in form else form


def stored():
    """Every row of the app, except the keys that record which confirmations were sent."""
    models = [m for m in apps.get_app_config("django_leasejobs").get_models() if m is not Once]
    return [list(model.objects.order_by("pk").values_list()) for model in models]


def kill(job, error="ZeroDivisionError: division by zero", cause="zero"):
    """Leave a job as a worker does when its last attempt fails, and return the letter."""
    now, token = timezone.now(), Job.objects.get(pk=job.pk).token + 1
    Job.objects.filter(pk=job.pk).update(state="dead", finished_at=now, token=token, failures=1)
    shared = {"job": job, "token": token, "error": error, "exception": error.split(":")[0]}
    Failure.objects.create(
        **shared, attempt=token, kind="raised", counted=True, worker="w1", failed_at=now,
        started_at=now, traceback=f"Traceback of attempt {token}\n{error}",
    )  # fmt: skip
    return DeadLetter.objects.create(
        **shared, name=job.name, queue=job.queue, frame="app.work", cause=cause, died_at=now
    )


def worker(name="w1", **columns):
    now = timezone.now()
    values = {"host": "jobs-1", "pid": 7, "version": "0.1.0", "threads": 8, "grace": 25}
    values |= {"started_at": now, "heartbeat_at": now, "expires_at": now + timedelta(hours=1)}
    return Worker.objects.create(name=name, **values | columns)


def lease(job, by="w1", **columns):
    now = timezone.now()
    values = {"started_at": now, "leased_until": now + timedelta(hours=1), "leased_by": by}
    Job.objects.filter(pk=job.pk).update(state="leased", **values | columns)


def one_of_everything():
    with batch(on_success=noop.bind("all done")) as members:
        members.add(noop.bind(1))
    resting = Schedule.objects.create(name="resting", handler=noop.name, every=3600)
    schedule_actions.pause(resting)
    actions.pause("halted")
    return SimpleNamespace(
        job=noop.using(delay=3600).enqueue().pk,
        letter=kill(divide.enqueue(1)).pk,
        batch=Batch.objects.get().pk,
        schedule=Schedule.objects.create(name="nightly", handler=noop.name, cron="0 3 * * *").pk,
        resting=resting.pk,
        worker=worker().pk,
    )


def workflows():
    """Three workflows: one waits, one sleeps, and one died in a step."""
    waiter, sleeper = operated.approval.enqueue(1), operated.napper.enqueue()
    failed = operated.declined.enqueue(1)
    drain(follow_retries=True, schedules=False)
    return SimpleNamespace(
        waiter=waiter.pk,
        event=waiter.steps.get(kind="event").pk,
        sleeper=sleeper.pk,
        failed=failed.dead_letters.get().pk,
        step=failed.steps.order_by("position").first().pk,
    )


def action(path, typed, rows):
    """The URL of one of ACTIONS, and what to type. Workflows are made only if it needs them."""
    ids = vars(rows)
    if not set(re.findall(r"{(\w+)}", path)) <= ids.keys():
        ids = vars(workflows())
        typed = {name: value.format(**ids) for name, value in typed.items()}
    return ROOT + path.format(**ids), typed


def pages(rows):
    """Every page that only shows."""
    details = {"job": rows.job, "deadletter": rows.letter, "batch": rows.batch}
    details |= {"schedule": rows.schedule}
    return [
        *(f"{model}/" for model in MODELS),
        "deadletter/?show=open",
        f"worker/{rows.worker}/change/",
        *(f"{m}/{pk}/{view}/" for m, pk in details.items() for view in ("change", "history")),
    ]
