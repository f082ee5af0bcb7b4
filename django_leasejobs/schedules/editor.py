"""What checking and saving a row do. The app hands this module to the model."""

import copy
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any

from django.core.exceptions import ValidationError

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
# A new row may be a copy of another.
_AS_NEW: Values = {"declared": False} | dict.fromkeys(
    ("declaration", "retired_at", "last_occurrence", "last_job_id")
)
_BATCH = 1000
_IN_CODE = "This schedule is declared in code. Change it there, or pause it."


def problems(schedule: "Schedule") -> dict[str, str]:
    """Give the instance its clean values, and return what is wrong with each field."""
    found = _clean(schedule)
    if schedule.declared and schedule.pk is not None:
        stored = type(schedule).objects.filter(pk=schedule.pk).first()
        found |= _forbidden(stored, schedule) if stored else {}
    return found


def prepare(schedules: list["Schedule"], using: str) -> None:
    """Check new rows, and plan each from now, so that none fires for the past."""
    for schedule in schedules:
        if found := _clean(schedule):
            if len(schedules) > 1:
                place = f" This is {schedule.name!r:.300}; none was stored."
                found = {field: text + place for field, text in found.items()}
            raise ValidationError(found)
    db = database(using)
    now = clock(db)
    for schedule in schedules:
        _set(schedule, _AS_NEW)
        _set(schedule, _going_on_from(Timing.of(schedule).after(now), schedule))
    notify.send(db, notify.POLL)


def save(
    schedule: "Schedule", using: str, fields: Iterable[str] | None, write: Callable[..., None]
) -> None:
    """Call `write`, which is Django's own save, with the fields that it may store."""
    db = database(using)
    names = list(FIELDS if fields is None else fields)
    # Not cut short like a worker's, since it runs the project's signal receivers.
    with db.transaction():
        rows = type(schedule).objects.using(using).select_for_update(no_key=True)
        stored = None if schedule.pk is None else rows.filter(pk=schedule.pk).first()
        if stored is None:
            prepare([schedule], using)
            write(update_fields=None if fields is None else names)
            return
        if edited := [name for name in FIELDS if name in names]:
            merged = copy.copy(stored)
            _set(merged, {name: getattr(schedule, name) for name in edited})
            if found := _clean(merged) | _forbidden(stored, merged):
                raise ValidationError(found)
            values = validation.values_of(merged)
            changes = {name: value for name, value in values.items() if name in edited}
            changes |= {k: v for k, v in values.items() if v != getattr(stored, k)}
            changes |= consequences(db, stored, merged, clock(db))
            _set(schedule, changes)
            names = list({*names, *changes})
        write(update_fields=names)
        notify.send(db, notify.POLL)


def plan(ids: list[int], using: str) -> None:
    """Move rows that were written unchecked on to their first real occurrence.

    A worker would too, but until one came they would look overdue. Unreadable times stay due.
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


def consequences(db: Database, stored: "Schedule", edited: "Schedule", now: datetime) -> Values:
    """What else changes when a locked row is edited. New times count from now."""
    changes: Values = {"error": "", "retry_at": None}
    timing = Timing.of(edited)
    with suppress(ValueError):
        if Timing.of(stored) == timing:
            return changes
    reason = "paused" if stored.paused else "retired" if stored.retired else "changed"
    record_skipped(db, stored, reason, now)
    return changes | _going_on_from(timing.after(now), stored)


def record_skipped(db: Database, stored: "Schedule", reason: str, now: datetime) -> None:
    """Record what a locked row has not fired by now as skipped, if its times can be read."""
    with suppress(ValueError):
        spans = skipped(
            reason, Timing.of(stored), stored.next_run_at or stored.stopped_from or now, now
        )
        history.write(db, [history.Entry(stored.pk, span) for span in spans])


def _going_on_from(moment: datetime, schedule: "Schedule") -> Values:
    if schedule.paused or schedule.retired:
        return {"next_run_at": None, "stopped_from": moment}
    return {"next_run_at": moment, "stopped_from": None}


def _clean(schedule: "Schedule") -> dict[str, str]:
    given = validation.values_of(schedule)
    for name in _NUMBERS:
        # Like any model, it takes a number as text.
        if isinstance(given[name], str):
            field: Any = schedule._meta.get_field(name)
            with suppress(ValidationError):
                given[name] = field.to_python(given[name])
    values, found = validation.clean(given)
    _set(schedule, values)
    return found


def _forbidden(stored: "Schedule", edited: "Schedule") -> dict[str, str]:
    """The edits that the next worker would undo."""
    changed = [name for name in FIELDS if getattr(stored, name) != getattr(edited, name)]
    return dict.fromkeys(changed, _IN_CODE) if stored.declared else {}


def _set(schedule: "Schedule", values: Values) -> None:
    for name, value in values.items():
        setattr(schedule, name, value)
