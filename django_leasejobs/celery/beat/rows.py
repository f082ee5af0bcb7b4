"""Copying the periodic tasks of django-celery-beat. Its own rows are never changed."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from celery import Celery
from django.apps import apps
from django.db import transaction
from django.utils import timezone
from kombu.utils.json import loads

from django_leasejobs import conf
from django_leasejobs.celery.messages import without_nulls
from django_leasejobs.db import clock
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import Job, Schedule
from django_leasejobs.schedules import actions
from django_leasejobs.schedules.validation import FIELDS
from django_leasejobs.values.durations import exactly, format_instant

from .app_entries import CLEANUP, entries_of
from .entries import schedule_name
from .translate import ROUTING_OPTIONS, Entry, to_values

APP = "django_celery_beat"
_COMPARED = ("handler", "args", "kwargs", "cron", "every", "timezone", "queue", "priority")

Outcome = Literal["copied", "skipped", "refused"]


@dataclass(frozen=True, slots=True)
class Imported:
    """What became of a row, or in a dry run what would."""

    name: str
    outcome: Outcome
    text: str
    enabled: bool


def import_rows(app: Celery, *, dry_run: bool) -> Iterator[Imported]:
    """Copy each row that has no schedule yet, so that a second import changes nothing."""
    if not apps.is_installed(APP):
        raise InvalidOption(f"{APP} is not in INSTALLED_APPS, so there is nothing to import.")
    rows = apps.get_model(APP, "PeriodicTask")._default_manager.order_by("name")
    in_code, now = entries_of(app), clock()
    for row in rows.select_related("crontab", "interval", "solar", "clocked").iterator():
        outcome: Outcome
        try:
            if row.name in in_code or row.task == CLEANUP:
                outcome, text = _copy_pause(row, dry_run)
            elif row.expires and _aware(row.expires) <= now:
                outcome, text = "skipped", "It has expired."
            elif row.clocked:
                outcome, text = _copy_clocked(app, row, now, dry_run)
            else:
                outcome, text = _copy(app, row, now, dry_run)
        except InvalidOption as error:
            outcome, text = "refused", str(error)
        yield Imported(row.name, outcome, text, row.enabled)


def _copy(app: Celery, row: Any, now: datetime, dry_run: bool) -> tuple[Outcome, str]:
    if row.one_off:
        raise InvalidOption("It is one-off, and a schedule recurs. Send the task with an eta.")
    if row.expires:
        raise InvalidOption("It has an end date, and a schedule has none. Clear the date.")
    if row.solar or not row.scheduler:
        raise InvalidOption("Only a crontab, an interval or a clocked time can be kept.")
    try:
        times = row.schedule
    except Exception as error:  # Celery's parser has errors of several kinds.
        raise InvalidOption(f"Celery cannot read its times: {error}") from None
    values = to_values(app, _entry(row, times), in_code=False)
    if stored := Schedule.objects.filter(name=values["name"]).first():
        changed = [field for field in _COMPARED if getattr(stored, field) != values[field]]
        if changed:
            return "skipped", f"A schedule has this name, and differs in {', '.join(changed)}."
        return "skipped", "It has been copied already."
    start = _aware(row.start_time) if row.start_time and _aware(row.start_time) > now else None
    if not dry_run:
        _create(values, start, paused=not row.enabled)
    cron, every = values["cron"], values["every"]
    text = f"{row.task} " + (f"at “{cron}” in {values['timezone']}" if cron else "")
    text += f"every {exactly(every)}" if every else ""
    text += f", from {format_instant(start)}" if start else ""
    return "copied", text + ("." if row.enabled else ", paused.")


def _copy_pause(row: Any, dry_run: bool) -> tuple[Outcome, str]:
    """The code declares this task, so its row only says whether it was disabled."""
    running = Schedule.objects.filter(name=schedule_name(row.name), paused_at=None).first()
    if row.enabled or running is None:
        return "skipped", "The Celery app declares it."
    if not dry_run:
        actions.pause(running)
    return "copied", "The Celery app declares it, and it is disabled, so its schedule is paused."


def _create(values: dict[str, Any], start: datetime | None, *, paused: bool) -> None:
    with transaction.atomic(using=conf.alias()):
        created = Schedule.objects.create(**{field: values[field] for field in FIELDS})
        changes = {"meta": (created.meta or {}) | (values["meta"] or {}) or None}
        changes |= {"next_run_at": start} if start else {}
        Schedule.objects.filter(pk=created.pk).update(**changes)
        if paused:
            actions.pause(created)


def _copy_clocked(app: Celery, row: Any, now: datetime, dry_run: bool) -> tuple[Outcome, str]:
    """A single time needs no schedule: it becomes a job that waits for it."""
    if not row.enabled:
        return "skipped", "It is clocked, and has run or is disabled."
    at, entry = _aware(row.clocked.clocked_time), _entry(row, None)
    task_id = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{APP}:{row.pk}:{at.timestamp()}"))
    if Job.objects.filter(task_id=task_id).exists():
        return "skipped", "It has been enqueued already."
    if at <= now:
        raise InvalidOption("Its clocked time has passed. Send the task by hand if it did not run.")
    to_values(app, entry._replace(schedule=60), in_code=False)  # This checks the task and its call.
    if not dry_run:
        options = without_nulls(entry.options)
        if seconds := options.pop("expires", None):
            options["expires"] = (at - now).total_seconds() + seconds
        app.tasks[row.task].apply_async(entry.args, entry.kwargs, task_id, eta=at, **options)
    return "copied", f"{row.task} once, as a job that is due at {format_instant(at)}."


def _entry(row: Any, times: object) -> Entry:
    args, kwargs = _json(row, "args", list), _json(row, "kwargs", dict)
    options = {name: getattr(row, name) for name in ROUTING_OPTIONS}
    options["expires"] = row.expire_seconds or None
    options["headers"] = _json(row, "headers", dict) | {"periodic_task_name": row.name}
    return Entry(schedule_name(row.name), row.task, times, args, kwargs, options)


def _json(row: Any, field: str, kind: type) -> Any:
    try:
        value = loads(getattr(row, field) or "null")
    except ValueError as error:
        raise InvalidOption(f"Its {field} are not JSON: {error}") from None
    if not isinstance(value, kind | None):
        raise InvalidOption(f"Its {field} must be a JSON {'list' if kind is list else 'object'}.")
    return value or kind()


def _aware(moment: datetime) -> datetime:
    return moment if timezone.is_aware(moment) else timezone.make_aware(moment)
