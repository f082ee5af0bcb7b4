"""`leasejobs cancel`."""

from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError, OutputWrapper

from django_leasejobs import actions
from django_leasejobs.batches import outlook
from django_leasejobs.models import Job

from .argument_types import job_ids
from .output import counted, listed_ids, warn


def add_arguments(parser: ArgumentParser) -> None:
    text = "ids of jobs that wait or run"
    parser.add_argument("ids", nargs="+", type=job_ids, metavar="ID", help=text)


def cancel(options: dict[str, Any], out: OutputWrapper, err: OutputWrapper) -> None:
    ids = options["ids"]
    jobs = Job.objects.filter(pk__in=ids, finished_at=None).exclude(workflow="undoing")
    if others := ids.difference(jobs.values_list("pk", flat=True)):
        raise CommandError(
            f"Cannot cancel {listed_ids(others)}, so nothing was changed. A job must wait or run, "
            "and not be undoing. `leasejobs why ID` says what became of it, and "
            "`leasejobs discard ID` gives up a dead job."
        )
    warning = outlook.rules_out_success(jobs)
    actions.cancel(jobs)
    chosen = Job.objects.filter(pk__in=ids)
    unfinished = chosen.filter(finished_at=None)
    lines = {
        "Cancelled {}.": chosen.filter(state="cancelled"),
        "Asked {} to stop.": unfinished.exclude(workflow="undoing"),
        "{} will run the undos first, and then end cancelled.": unfinished.filter(
            workflow="undoing"
        ),
        "Too late for {}.": chosen.filter(state__in=("done", "dead")),
    }
    for text, found in lines.items():
        if count := found.count():
            out.write(text.format(counted(count, "job")))
    warn(err, [warning])
