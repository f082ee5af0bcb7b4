"""`leasejobs import-beat`, and Celery's part of `verify`. Both import Celery only if it is used."""

from collections import Counter
from typing import TYPE_CHECKING

from django.core.management.base import CommandError, OutputWrapper

from django_leasejobs.celery import source
from django_leasejobs.exceptions import InvalidOption

from . import output

if TYPE_CHECKING:
    from django_leasejobs.celery.differences import Difference


def differences() -> "list[Difference]":
    if not source.in_use():
        return []
    from django_leasejobs.celery.differences import of_project

    return of_project()


def import_beat(stdout: OutputWrapper, *, dry_run: bool) -> None:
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
        stdout.write(output.safe_line(f"{labels[row.outcome]} “{row.name}”: {row.text}"))
        counts[row.outcome] += 1
        lost += row.outcome == "refused" and row.enabled
    total = output.counted(counts.total(), "periodic task")
    stdout.write(f"{labels['copied']} {counts['copied']} of {total}.")
    if lost:
        raise CommandError(f"{output.counted(lost, 'enabled periodic task')} cannot be copied.")
