"""`leasejobs import-beat`. It imports Celery only if the project uses it."""

from argparse import ArgumentParser
from collections import Counter
from typing import Any

from django.core.management.base import CommandError, OutputWrapper

from django_leasejobs.celery import source
from django_leasejobs.exceptions import InvalidOption

from . import output


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="only say what would be copied")


def import_beat(options: dict[str, Any], out: OutputWrapper) -> None:
    dry_run = options["dry_run"]
    if not source.in_use():
        raise InvalidOption('Set CELERY_BROKER_URL = "leasejobs://" first.')
    from django_leasejobs.celery.app import loaded_app
    from django_leasejobs.celery.beat.rows import import_rows

    labels = {
        "copied": "Would copy" if dry_run else "Copied",
        "skipped": "Skipped",
        "refused": "Cannot copy",
    }
    counts: Counter[str] = Counter()
    lost = 0
    for row in import_rows(loaded_app(), dry_run=dry_run):
        out.write(output.safe_line(f"{labels[row.outcome]} “{row.name}”: {row.text}"))
        counts[row.outcome] += 1
        lost += row.outcome == "refused" and row.enabled
    total = output.counted(counts.total(), "periodic task")
    out.write(f"{labels['copied']} {counts['copied']} of {total}.")
    if lost:
        raise CommandError(f"{output.counted(lost, 'enabled periodic task')} cannot be copied.")
