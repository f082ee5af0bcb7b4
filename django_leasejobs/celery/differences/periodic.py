"""The periodic tasks of `beat_schedule` and of django-celery-beat."""

from collections.abc import Iterator

from celery import Celery
from django.apps import apps

from django_leasejobs import conf
from django_leasejobs.celery.beat import entries, rows

from .difference import Difference, about


def differences(app: Celery) -> Iterator[Difference]:
    declared = entries.read(app)
    for name, why in declared.refused.items():
        yield Difference("error", f"periodic task “{name}”", why, (name,))
    if not conf.config().celery_beat and declared.schedules:
        yield Difference("note", "beat_schedule", "LEASEJOBS['CELERY_BEAT'] turns it off.")
    intervals = (f"“{values['name']}”" for values in declared.schedules if values["every"])
    text = (
        "It counts from the Unix epoch, not from the last run, so an hourly task runs on the hour."
    )
    yield from about(intervals, "note", "interval of", text)
    if apps.is_installed(rows.APP):
        found = rows.import_rows(app, dry_run=True)
        names = (f"“{row.name}”" for row in found if row.enabled and row.outcome != "skipped")
        text = "No worker reads the rows of django-celery-beat. Run `leasejobs import-beat`."
        yield from about(names, "warning", "periodic task", text)
