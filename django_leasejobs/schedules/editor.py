"""Validate and save Schedule rows. This module implements the model's `Editor` protocol."""

import copy
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any

from django.core.exceptions import ValidationError

from django_leasejobs.core import middleware
from django_leasejobs.db import Database, clock, database
from django_leasejobs.store import notify
from django_leasejobs.store import schedules as store

from . import history, validation
from .catch_up import skipped
from .timing import TICK, Timing
from .validation import FIELDS, Values

if TYPE_CHECKING:
    from django_leasejobs.models import Schedule

_NUMBERS = ("every", "late_after", "priority")
# These fields are reset in a new row, because it may be a copy of another row.
_AS_NEW: Values = {"declared": False} | dict.fromkeys(
    ("declaration", "retired_at", "last_occurrence", "last_job_id")
)
_BATCH = 1000
_IN_CODE = "This schedule is declared in code. Change it there, or pause it."


def validate(schedule: "Schedule") -> dict[str, str]:
    """Clean the instance's fields in place, and return an error message for each invalid one."""
    found = _clean(schedule)
    if schedule.declared and schedule.pk is not None:
        stored = type(schedule).objects.filter(pk=schedule.pk).first()
        found |= _refused_edits(stored, schedule) if stored else {}
    return found


def prepare_new(schedules: list["Schedule"], using: str) -> None:
    """Validate new rows and set their first run after now, so that none fires for the past."""
    for schedule in schedules:
        if found := _clean(schedule):
            if len(schedules) > 1:
                place = f" This is {schedule.name!r:.300}; none was stored."
                found = {field: text + place for field, text in found.items()}
            raise ValidationError(found)
    db = database(using)
    now, context = clock(db), middleware.capture() or None
    for schedule in schedules:
        _set(schedule, _AS_NEW | {"meta": context})
        _set(schedule, _next_run_fields(Timing.of(schedule).after(now), schedule))
    notify.send(db, notify.POLL)


def save(
    schedule: "Schedule", using: str, fields: Iterable[str] | None, write: Callable[..., None]
) -> None:
    """Validate the changes, then call `write` (Django's save) with the fields to store."""
    db = database(using)
    names = list(FIELDS if fields is None else fields)
    # This has no time limit, unlike a worker's transaction: it runs the project's signal receivers.
    with db.transaction():
        rows = type(schedule).objects.using(using).select_for_update(no_key=True)
        stored = None if schedule.pk is None else rows.filter(pk=schedule.pk).first()
        if stored is None:
            prepare_new([schedule], using)
            write(update_fields=None if fields is None else names)
            return
        schedule.meta = stored.meta
        if edited := [name for name in FIELDS if name in names]:
            merged = copy.copy(stored)
            _set(merged, {name: getattr(schedule, name) for name in edited})
            if found := _clean(merged) | _refused_edits(stored, merged):
                raise ValidationError(found)
            values = validation.values_of(merged)
            changes = {name: value for name, value in values.items() if name in edited}
            changes |= {k: v for k, v in values.items() if v != getattr(stored, k)}
            changes |= changes_for_edit(db, stored, merged, clock(db))
            _set(schedule, changes)
            names = list({*names, *changes})
        write(update_fields=names)
        notify.send(db, notify.POLL)


def set_next_runs(ids: list[int], using: str) -> None:
    """Set `next_run_at` to a real occurrence in rows that were written without validation.

    Otherwise they would look overdue until a worker did it. Rows with invalid timing stay due.
    """
    db = database(using)
    for start in range(0, len(ids), _BATCH):
        with db.transaction():
            moved = []
            for row in store.lock(db, ids[start : start + _BATCH], "next_run_at IS NOT NULL"):
                with suppress(ValueError):
                    if (first := Timing.of(row).after(row.since - TICK)) != row.since:
                        moved.append((row.id, first))
            store.advance(db, moved)
            notify.send(db, notify.POLL)


def changes_for_edit(db: Database, stored: "Schedule", edited: "Schedule", now: datetime) -> Values:
    """The other fields to update when a locked row is edited. A new timing starts from now."""
    changes: Values = {"error": "", "retry_at": None}
    timing = Timing.of(edited)
    with suppress(ValueError):
        if Timing.of(stored) == timing:
            return changes
    reason = "paused" if stored.paused else "retired" if stored.retired else "changed"
    record_skipped(db, stored, reason, now)
    return changes | _next_run_fields(timing.after(now), stored)


def record_skipped(db: Database, stored: "Schedule", reason: str, now: datetime) -> None:
    """Record a locked row's unfired occurrences up to now as skipped, if its timing is valid."""
    with suppress(ValueError):
        since = stored.next_run_at or stored.stopped_from or now
        spans = skipped(reason, Timing.of(stored), since, now)
        history.write(db, [history.Entry(stored.pk, span) for span in spans])


def _next_run_fields(moment: datetime, schedule: "Schedule") -> Values:
    if schedule.paused or schedule.retired:
        return {"next_run_at": None, "stopped_from": moment}
    return {"next_run_at": moment, "stopped_from": None}


def _clean(schedule: "Schedule") -> dict[str, str]:
    given = validation.values_of(schedule)
    for name in _NUMBERS:
        # Accept a number given as a string, as any Django model does.
        if isinstance(given[name], str):
            field: Any = schedule._meta.get_field(name)
            with suppress(ValidationError):
                given[name] = field.to_python(given[name])
    values, found = validation.clean(given)
    _set(schedule, values)
    return found


def _refused_edits(stored: "Schedule", edited: "Schedule") -> dict[str, str]:
    """An error for each edit to a schedule declared in code: a worker would undo the edit."""
    changed = [name for name in FIELDS if getattr(stored, name) != getattr(edited, name)]
    return dict.fromkeys(changed, _IN_CODE) if stored.declared else {}


def _set(schedule: "Schedule", values: Values) -> None:
    for name, value in values.items():
        setattr(schedule, name, value)
