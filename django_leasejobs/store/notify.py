"""Telling workers that there is something to do. Polling alone is correct; this is only faster."""

import logging
import time
from collections.abc import Iterable
from functools import partial

from django.db import Error

from django_leasejobs import conf
from django_leasejobs.db import Database
from django_leasejobs.values.states import QUEUED

CHANNEL = "leasejobs"
# Carries the id of a job that has ended, to those who wait for its result.
RESULT_CHANNEL = "leasejobs_result"
# NOTIFY takes a server-wide lock through commit, so a process keeps quiet about a topic for this
# long after sending it. A worker goes on looking for as long, and so misses nothing.
QUIET = 0.05
# A process that keeps sending marks its topic, and keeps quiet for longer.
BUSY, QUIET_WHEN_BUSY = "+", 0.5

# A topic is one of these, or a kind of wait and a queue, such as "ready billing".
CANCEL = "cancel"
LINE_IS_FREE = "line"
WAKE = "waiting"
POLL = "survey"  # Workers of every release listen for this word.

logger = logging.getLogger("django_leasejobs")
# For each topic, until when this process keeps quiet, and whether it has had to.
_quiet: dict[str, tuple[float, bool]] = {}


def is_on(db: Database) -> bool:
    return db.can_notify and conf.config().listen is not False


def wake_waiter(db: Database) -> str:
    """Assignments for the UPDATE that ends a job. They only notify its waiter or its watchers.

    So a job that no one waits for costs no statement, no returned row and no NOTIFY.
    """
    if not is_on(db):
        return "has_waiter = has_waiter"
    sent = f"pg_notify('{RESULT_CHANNEL}', CAST(id AS text)) IS NOT NULL"
    told = f"pg_notify('{CHANNEL}', '{POLL}') IS NOT NULL"
    return f"""has_waiter = CASE WHEN has_waiter THEN {sent} END,
        watched = CASE WHEN watched THEN {told} END"""


def waiting(db: Database, places: Iterable[tuple[str, str]]) -> None:
    """Announce that jobs now wait in these (kind, queue) places: see `values.waits`."""
    for kind, queue in set(places):
        if kind in (*QUEUED, "fair", "line"):
            send(db, f"{kind} {queue}")


def send(db: Database, topic: str) -> None:
    """Send `topic` once the caller's transaction, if any, has committed."""
    if not is_on(db):
        return
    if not db.connection.in_atomic_block:
        _send_now(db, topic)
    elif not _is_pending(db, topic):
        db.connection.on_commit(partial(_send_now, db, topic))


def _is_pending(db: Database, topic: str) -> bool:
    """Keeps a loop of enqueues from piling up hooks. A rollback that drops that hook drops this."""
    return any(
        getattr(hook, "func", None) is _send_now and hook.args[1] == topic  # type: ignore[attr-defined]
        for _, hook, _ in db.connection.run_on_commit[-10:]
    )


def _send_now(db: Database, topic: str) -> None:
    now = time.monotonic()
    until, held_back = _quiet.get(topic, (0.0, False))
    if 0 < until - now < 2 * QUIET_WHEN_BUSY:  # A test's clock, such as freezegun's, can go back.
        _quiet[topic] = until, True
        return
    if len(_quiet) > 1000:
        _quiet.clear()
    busy = held_back and now < until + QUIET
    _quiet[topic] = now + (QUIET_WHEN_BUSY if busy else QUIET), False
    try:
        db.write(f"NOTIFY {CHANNEL}, %(topic)s", topic=BUSY + topic if busy else topic)
    except Error as error:
        # The job is stored, so its caller must not be told otherwise.
        logger.warning("Could not wake the workers, which will find the job by polling: %s", error)
