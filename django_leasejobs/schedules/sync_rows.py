"""Writing declared schedules to their rows, and retiring those that nobody declares any more."""

import logging
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from django.db import connections
from django.db.models import Q, QuerySet

from django_leasejobs import conf
from django_leasejobs.db import clock, database
from django_leasejobs.store import notify
from django_leasejobs.store import schedules as store

from . import declarations, editor, validation
from .timing import Timing
from .validation import Values
from .versions import Declaration, version_of

if TYPE_CHECKING:
    from django_leasejobs.models import Schedule

# Seconds between a worker's looks: its lease, within these bounds.
_SOONEST, _LATEST = 5.0, 30.0
_RETRY_LOCKED = 0.25
# A schedule that is declared again this soon was retired by a restart or an outage, and catches up.
_INTERRUPTION = timedelta(hours=1)

logger = logging.getLogger("django_leasejobs")
# The workers in this process that have had their first look.
_started: set[str] = set()


def sync(worker: str) -> float | None:
    """Bring the rows in line with this code. Return the seconds until the next look.

    `worker` is "" outside a worker. Nothing is retired then, and there is no next look.
    """
    starting = not worker or worker not in _started
    mine, problems = declarations.declarations()
    for problem in problems if starting else ():
        logger.error("%s", problem)
    if starting:
        _retry_broken()
    rows = {row.name: row for row in _rows().filter(declared=True)}
    pause = _LATEST
    if rows or mine:
        look = _look(worker, mine, starting)
        names = [name for name in sorted({*mine, *rows}) if look.would_change(name, rows.get(name))]
        if names and not look.write(names):
            return _RETRY_LOCKED
        pause = min(max(look.lease, _SOONEST), _LATEST)
    _started.add(worker)
    return pause if worker else None


def sync_after_migrate(using: str, **kwargs: object) -> None:
    """Receives post_migrate, which `flush` sends too, and a migration that stops halfway."""
    if using == conf.alias() and _tables_are_ready(using):
        sync("")
        # What a data migration wrote is due from the moment of its writing.
        unfired = _rows().filter(next_run_at__lte=clock(), last_occurrence=None)
        editor.plan(list(unfired.values_list("pk", flat=True)), using)


def _tables_are_ready(using: str) -> bool:
    from django_leasejobs.models import Occurrence, Schedule, Worker

    introspection = connections[using].introspection
    with connections[using].cursor() as cursor:
        tables = introspection.table_names(cursor)
        for meta in (Schedule._meta, Occurrence._meta, Worker._meta):
            if meta.db_table not in tables:
                return False
            columns = introspection.get_table_description(cursor, meta.db_table)
            if {field.column for field in meta.concrete_fields} - {c.name for c in columns}:
                return False
    return True


def _rows() -> "QuerySet[Schedule]":
    """A plain queryset, which neither checks nor plans what is written through it."""
    from django_leasejobs.models import Schedule

    return QuerySet(Schedule, using=conf.alias())


def _retry_broken() -> None:
    """New code may have mended them."""
    with store.transaction(database()):
        broken = _rows().filter(retry_at__isnull=False)
        unlocked = broken.select_for_update(skip_locked=True, no_key=True)
        _rows().filter(pk__in=unlocked.values("pk")).update(retry_at=None)


def _look(worker: str, mine: dict[str, Values], starting: bool) -> "_Look":
    from django_leasejobs.models import Worker

    now = clock()
    recent = Q(expires_at__gt=now - timedelta(seconds=_LATEST)) | Q(name=worker)
    workers = Worker.objects.filter(recent).only("name", "schedules", "heartbeat_at", "expires_at")
    own = [row.expires_at - row.heartbeat_at for row in workers if row.name == worker]
    lease = own[0].total_seconds() if own else _LATEST
    # A worker that was there all along gives one that is restarting a moment to come back.
    since = now if starting else now - timedelta(seconds=min(lease, _LATEST))
    live = {row.name: row.schedules for row in workers if row.expires_at > since}
    declared = {
        *declarations.declared_names(),
        *(name for names in live.values() for name in names),
    }
    return _Look(worker, mine, now, lease, set(live), declared)


@dataclass
class _Look:
    """What one process knows at one moment."""

    worker: str
    mine: dict[str, Values]
    now: datetime
    lease: float
    live: set[str]
    declared: set[str]

    def would_change(self, name: str, row: "Schedule | None") -> bool:
        if row is None:
            return True
        if name not in self.mine:
            return self._retires(row)
        return row.retired or self._declaration(row) != Declaration.read(row.declaration)

    def write(self, names: list[str]) -> bool:
        """Return whether all were written. A worker waits for no lock, as it has leases to keep."""
        db = database()
        with store.transaction(db):
            existing = set(_rows().filter(name__in=names).values_list("name", flat=True))
            new = [self._new(name) for name in names if name in self.mine.keys() - existing]
            _rows().bulk_create(new, ignore_conflicts=True)
            chosen = _rows().filter(name__in=names).order_by("pk")
            locked = list(chosen.select_for_update(skip_locked=bool(self.worker), no_key=True))
            for row in locked:
                if self.would_change(row.name, row):
                    changes = self._updated(row) if row.name in self.mine else self._retired(row)
                    _rows().filter(pk=row.pk).update(**changes)
            notify.send(db, notify.POLL)
        return len(locked) >= len(existing) + len(new)

    def _new(self, name: str) -> "Schedule":
        row = _rows().model(**self.mine[name], declared=True)
        row.next_run_at = Timing.of(row).after(self.now)
        version = version_of(self.mine[name])
        row.declaration = Declaration().written(version, self.worker, self._seconds)._asdict()
        return row

    def _declaration(self, row: "Schedule") -> Declaration:
        """What the row's declaration should be, now that this process has had its say."""
        before = Declaration.read(row.declaration)
        present, mine = version_of(validation.values_of(row)), version_of(self.mine[row.name])
        if present == mine and mine in before.versions:
            return before.joined_by(self.worker, self.live)
        if before.yields(present, mine, self.worker, self.live, self._seconds):
            return before.written(mine, self.worker, self._seconds)
        return before

    def _updated(self, row: "Schedule") -> dict[str, Any]:
        declaration = self._declaration(row)
        changes: Values = {"declared": True, "declaration": declaration._asdict()}
        if not row.declared:
            logger.warning("The schedule %r was made at run time. Code now declares it.", row.name)
        if row.retired:
            changes |= self._revive(row)
        if declaration.written_at != Declaration.read(row.declaration).written_at:
            changes |= (values := self.mine[row.name])
            changes |= editor.consequences(database(), row, _rows().model(**values), self.now)
        return changes

    def _revive(self, row: "Schedule") -> Values:
        since = row.stopped_from or self.now
        if not row.paused and row.retired_at and self.now - row.retired_at > _INTERRUPTION:
            editor.record_skipped(database(), row, "retired", self.now)
            since = self.now
        row.retired_at = None
        row.next_run_at, row.stopped_from = (None, since) if row.paused else (since, None)
        return {name: getattr(row, name) for name in ("retired_at", "next_run_at", "stopped_from")}

    def _retires(self, row: "Schedule") -> bool:
        if not self.worker or not row.declared or row.retired or row.name in self.declared:
            return False
        return not Declaration.read(row.declaration).awaits_workers(self._seconds)

    def _retired(self, row: "Schedule") -> Values:
        logger.info("The schedule %r is retired, since no live worker declares it.", row.name)
        return {
            "retired_at": self.now,
            "stopped_from": row.next_run_at or row.stopped_from,
            "next_run_at": None,
            "retry_at": None,
            "error": "",
        }

    @property
    def _seconds(self) -> float:
        return self.now.timestamp()
