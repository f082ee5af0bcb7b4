"""`leasejobs why`."""

from argparse import ArgumentParser
from dataclasses import asdict
from typing import Any

from django.core.management.base import CommandError, OutputWrapper

from django_leasejobs import monitoring
from django_leasejobs.models import DeadLetter, Job

from . import output
from .argument_types import job_id


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", type=job_id, metavar="ID")


def why(options: dict[str, Any], out: OutputWrapper) -> None:
    try:
        job = Job.objects.values("id", "name", "queue", "state", "scope").get(pk=options["id"])
        reasons = monitoring.why(job["id"])
    except Job.DoesNotExist:
        raise CommandError(
            f"There is no job #{options['id']}. It may have been pruned, "
            "or the transaction that enqueued it has not committed."
        ) from None
    letters = DeadLetter.objects.filter(job_id=job["id"], job__state="dead")
    error = letters.order_by("token").values_list("error", flat=True).last()
    if options["json"]:
        output.write_json(out, {**job, "reasons": list(map(asdict, reasons)), "error": error})
        return
    text = "{name} #{id}" + " of the scope “{scope}”" * bool(job["scope"])
    out.write(output.safe_line((text + " is {state} in “{queue}”.").format_map(job)))
    for reason in (*reasons, error) if error else reasons:
        out.write(f"  {output.safe_line(reason)}")
