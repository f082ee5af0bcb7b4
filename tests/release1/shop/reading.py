"""All that the public API tells of a database, but for what changes as time passes."""

import re
from datetime import UTC, datetime

from django.test import Client

from django_leasejobs import batches, monitoring
from django_leasejobs.models import Batch, DeadLetter, Job, Schedule, Trial

from . import tasks

JOB = """name queue priority key state enqueued_at run_at started_at finished_at attempts failures
    leased_by leased_until progress_done progress_total batch_id"""
SCHEDULE = """name handler queue priority cron every timezone catch_up overlap late_after
    next_run_at last_occurrence last_job_id declared paused retired error"""
COUNTS = "id total pending done dead cancelled duplicates"


def fields(row, plain, payloads=""):
    """`payloads` are given by their repr, which tells a Decimal from a str and 1 from 1.0."""
    values = {name: getattr(row, name) for name in plain.split()}
    for name, value in values.items():
        if isinstance(value, datetime):
            values[name] = value.astimezone(UTC).isoformat()
    return values | {name: repr(getattr(row, name)) for name in payloads.split()}


def totals():
    """The samples of the counters and histograms, but for the buckets."""
    page = Client().get("/leasejobs/metrics/", headers={"Authorization": "Bearer token"})
    assert page.status_code == 200, page.content
    sample = r"(?m)^(leasejobs_\w+_(?:total|count|sum)\{.*\}) (\S+)$"
    return {name: float(value) for name, value in re.findall(sample, page.text) if float(value)}


def read(ids):
    found = {}
    for job in Job.objects.order_by("pk"):
        found[f"job {job.pk}"] = fields(job, JOB, "args kwargs result checkpoint") | {
            "history": [fields(each, "error traceback") for each in job.history.order_by("pk")]
        }
    still_open = set(DeadLetter.objects.open())
    for letter in DeadLetter.objects.order_by("pk"):
        values = fields(letter, "job_id name queue error traceback", "old_args old_kwargs")
        found[f"letter {letter.pk}"] = values | {"open": letter in still_open}
    for schedule in Schedule.objects.order_by("pk"):
        history = schedule.history.order_by("pk")
        found[f"schedule {schedule.name}"] = fields(schedule, SCHEDULE, "args kwargs") | {
            "history": [fields(each, "outcome first_at last_at count job_id") for each in history]
        }
    for kind in ("active", "failing", "broken"):
        found[f"{kind} schedules"] = sorted(s.name for s in getattr(Schedule.objects, kind)())
    for batch in Batch.objects.order_by("pk"):
        found[f"batch {batch.pk}"] = fields(batch, "key state") | {
            "counts": fields(batches.counts([batch])[batch.pk], COUNTS),
            "jobs": sorted(job.pk for job in batch.jobs()),
        }
    for trial in Trial.objects.order_by("pk"):
        values = fields(trial, "state sample_job_ids released failed_job_id error")
        found[f"trial {trial.pk}"] = values
    for label in (label for label in ids if label.startswith("task")):
        result = tasks.add.get_result(str(ids[label]))
        found[label] = fields(result, "status args kwargs backend worker_ids enqueued_at") | {
            "errors": [error.exception_class_path for error in result.errors]
        }
    found["paused queues"] = [queue.name for queue in monitoring.snapshot().queues if queue.paused]
    found["totals"] = totals()
    return found
