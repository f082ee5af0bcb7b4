"""Write the schedules declared in code to their rows, and retire those no longer declared."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from django.db.models import Q, QuerySet

from django_leasejobs import conf
from django_leasejobs.core.logs import logger
from django_leasejobs.db import clock, database
from django_leasejobs.store import notify
from django_leasejobs.store import schedules as store

from . import declarations, editor, validation
from .timing import Timing
from .validation import Values
from .versions import Declaration, version_of

if TYPE_CHECKING:
    from django_leasejobs.models import Schedule

# A worker syncs once in each lease, but within these bounds in seconds.
_MIN_INTERVAL, _MAX_INTERVAL = 5.0, 30.0
_RETRY_LOCKED = 0.25
# If a retired schedule is declared again within this time, the cause was a restart or an outage, so
# the schedule catches up.
_INTERRUPTION = timedelta(hours=1)

# The workers in this process that have completed their first sync.
_started: set[str] = set()


def sync(worker: str) -> float | None:
    """Update the rows to match this process's declarations. Return the seconds to the next sync.

    Outside a worker, `worker` is "". Then nothing is retired, and the result is None.
    """
    starting = not worker or worker not in _started
    mine, problems = declarations.validated()
    for problem in problems if starting else ():
        logger.error("%s", problem)
    if starting:
        _retry_broken()
    rows = {row.name: row for row in _rows().filter(declared=True)}
    interval = _MAX_INTERVAL
    if rows or mine:
        state = _read_state(worker, mine, starting)
        names = sorted(name for name in {*mine, *rows} if state.would_change(name, rows.get(name)))
        if names and not state.write(names):
            return _RETRY_LOCKED
        interval = min(max(state.lease, _MIN_INTERVAL), _MAX_INTERVAL)
    _started.add(worker)
    return interval if worker else None


def _rows() -> "QuerySet[Schedule]":
    """A plain queryset, which bypasses the validation in ScheduleQuerySet."""
    from django_leasejobs.models import Schedule

    return QuerySet(Schedule, using=conf.alias())


def _retry_broken() -> None:
    """Let broken schedules try again at once, since the new code may have fixed them."""
    with store.transaction(database()):
        broken = _rows().filter(retry_at__isnull=False)
        unlocked = broken.select_for_update(skip_locked=True, no_key=True)
        _rows().filter(pk__in=unlocked.values("pk")).update(retry_at=None)


def _read_state(worker: str, mine: dict[str, Values], starting: bool) -> "_SyncState":
    from django_leasejobs.models import Worker

    now = clock()
    recent = Q(expires_at__gt=now - timedelta(seconds=_MAX_INTERVAL)) | Q(name=worker)
    workers = Worker.objects.filter(recent).only("name", "schedules", "heartbeat_at", "expires_at")
    own = [row.expires_at - row.heartbeat_at for row in workers if row.name == worker]
    lease = own[0].total_seconds() if own else _MAX_INTERVAL
    # Count recently expired workers as live, since they may be restarting. A starting worker does
    # not wait for them.
    since = now if starting else now - timedelta(seconds=min(lease, _MAX_INTERVAL))
    live = {row.name: row.schedules for row in workers if row.expires_at > since}
    declared = set(declarations.declared_names()).union(*live.values())
    return _SyncState(worker, mine, now, lease, set(live), declared)


@dataclass
class _SyncState:
    """One sync: this process's declarations, and the live workers at that moment."""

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
            return self._should_retire(row)
        return row.retired or self._declaration(row) != Declaration.read(row.declaration)

    def write(self, names: list[str]) -> bool:
        """Return whether all were written. A worker skips locked rows, as it must renew leases."""
        db = database()
        with store.transaction(db):
            existing = set(_rows().filter(name__in=names).values_list("name", flat=True))
            new = [self._new(name) for name in names if name in self.mine.keys() - existing]
            # Not `ignore_conflicts`, which would also pass over a row whose id is taken.
            same = ["name"]
            _rows().bulk_create(new, update_conflicts=True, unique_fields=same, update_fields=same)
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
        row.declaration = Declaration().with_version(version, self.worker, self.now)._asdict()
        return row

    def _declaration(self, row: "Schedule") -> Declaration:
        """The new value of `row.declaration`, after taking this process's version into account."""
        before = Declaration.read(row.declaration)
        current = version_of(validation.values_of(row) | {"meta": row.meta})
        mine = version_of(self.mine[row.name])
        if current == mine and mine in before.versions:
            return before.with_worker(self.worker, self.live)
        if before.is_replaced_by(current, mine, self.worker, self.live, self.now):
            return before.with_version(mine, self.worker, self.now)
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
            changes |= editor.changes_for_edit(database(), row, _rows().model(**values), self.now)
        return changes

    def _revive(self, row: "Schedule") -> Values:
        since = row.stopped_from or self.now
        if not row.paused and row.retired_at and self.now - row.retired_at > _INTERRUPTION:
            editor.record_skipped(database(), row, "retired", self.now)
            since = self.now
        row.retired_at = None
        row.next_run_at, row.stopped_from = (None, since) if row.paused else (since, None)
        return {name: getattr(row, name) for name in ("retired_at", "next_run_at", "stopped_from")}

    def _should_retire(self, row: "Schedule") -> bool:
        if not self.worker or not row.declared or row.retired or row.name in self.declared:
            return False
        return not Declaration.read(row.declaration).awaits_workers(self.now)

    def _retired(self, row: "Schedule") -> Values:
        logger.info("The schedule %r is retired, since no live worker declares it.", row.name)
        return {
            "retired_at": self.now,
            "stopped_from": row.next_run_at or row.stopped_from,
            "next_run_at": None,
            "retry_at": None,
            "error": "",
        }
