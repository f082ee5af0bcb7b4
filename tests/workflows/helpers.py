"""Workflows that are written inside a test, and run through `drain`."""

import itertools
from datetime import timedelta

import django_leasejobs
from django_leasejobs.testing import drain

DAY = timedelta(days=1)
_numbers = itertools.count()


def declare(function, **options):
    """Make a function a handler with a name of its own."""
    return django_leasejobs.job(function, name=f"flow{next(_numbers)}", **options)


def start(function, *args, **options):
    return declare(function, **options).enqueue(*args)


def settle(job, **options):
    drain(follow_retries=True, schedules=False, **options)
    job.refresh_from_db()
    return job


def run(function, *args, **options):
    return settle(start(function, *args), **options)


def error_of(job):
    assert job.state == "dead"
    return job.dead_letters.open().get().error


def history(job):
    """Each record's label without its module, and its state."""
    steps = job.steps.order_by("position")
    return [(step.label.replace("tests.testapp.jobs.flows.", ""), step.state) for step in steps]
