from datetime import timedelta

from celery import chord
from django.db import transaction
from django.test import Client
from django.utils import timezone
from django_celery_beat import models as beat
from django_celery_results.models import TaskResult
from post_office import mail
from post_office.models import Email

from django_leasejobs import actions
from django_leasejobs.models import Job, Schedule

from . import tasks


def use_everything():
    with transaction.atomic():
        mail.send("ann@example.com", "shop@example.com", subject="Thanks", message="Thank you.")
    tasks.export.apply_async(task_id="e1")
    return Client().post("/order").json()


def what_came_of_it():
    mails = [email.get_status_display() for email in Email.objects.all()]
    return {"mails": list(map(str, mails)), "bar": Client().get("/progress/e1/").json()}


def add_periodic_tasks():
    def add(name, task="shop.tasks.add", args="[1, 2]", **fields):
        beat.PeriodicTask.objects.create(name=name, task=task, args=args, **fields)

    first_monday = beat.CrontabSchedule.objects.create(
        minute="0", hour="8", day_of_month="1-7", day_of_week="mon", timezone="Asia/Tokyo"
    )
    hourly = beat.IntervalSchedule.objects.create(every=1, period="hours")
    tomorrow = timezone.now() + timedelta(days=1)
    add("First Monday", crontab=first_monday, queue="reports", expire_seconds=600)
    add("Off", interval=hourly, enabled=False)
    add("Later", interval=hourly, start_time=tomorrow)
    add("Once", clocked=beat.ClockedSchedule.objects.create(clocked_time=tomorrow), one_off=True)
    add("Clean up mail", interval=hourly, enabled=False)
    add("Renamed", task="shop.tasks.ad", interval=hourly)
    add("Single quotes", args="['a']", interval=hourly)
    add("Ends", interval=hourly, expires=tomorrow)
    sunrise = beat.SolarSchedule.objects.create(event="sunrise", latitude=52, longitude=13)
    add("Sunrise", solar=sunrise)


def schedules():
    soon = timezone.now() + timedelta(hours=23)
    return {
        "rows": {
            row.name: [row.cron or row.every, row.timezone, row.queue, row.paused]
            for row in Schedule.objects.filter(declared=False)
        },
        "declared": sorted(Schedule.objects.filter(declared=True).values_list("name", flat=True)),
        "paused": sorted(row.name for row in Schedule.objects.all() if row.paused),
        "starts later": Schedule.objects.filter(name="Later", next_run_at__gt=soon).exists(),
        "clocked": Job.objects.filter(state="scheduled", run_at__gt=soon).count(),
    }


def send_for_results():
    actions.run_schedule(Schedule.objects.get(name="First Monday"))
    chord([tasks.add.s(10, n) for n in range(3)], tasks.total.s())()
    tasks.fail.delay()


def stored_results():
    rows = TaskResult.objects.values_list("task_name", "status", "result", "periodic_task_name")
    return sorted(rows, key=str)
