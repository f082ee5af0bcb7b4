"""Tagging a job's transaction, and ending it from another session once its lease is gone.

A tag has two parts, which every role can see from every database of the server. The job and the
token are the session's `application_name`, which workers of every release look for. The
installation is a shared advisory lock, since job 1 exists in every schema and database.
"""

import logging
import re
import threading
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from functools import cache, lru_cache
from typing import NamedTuple, TypeVar

from django.db import ProgrammingError, connections

from django_leasejobs import conf

from . import database
from .base import Database, Tag
from .connections import private_connection, vendor_of
from .postgres import INSTALLATION, TAG_LOCKS, Postgres

T = TypeVar("T")

_NAME = "leasejobs job {} token {}"
_PATTERN = _NAME.format("([0-9]+)", "([0-9]+)")
_CONNECT_TIMEOUT = 10.0
_TAG_LOCKS = f"pg_locks WHERE locktype = 'advisory' AND classid = {TAG_LOCKS} AND objsubid = 2"
# Version 0.1.0 takes no lock. Its transaction is ours if the database has no other installation,
# or else if it has used our schema.
_OURS_WITHOUT_LOCK = f"""
    datname = current_database() AND pid NOT IN (SELECT pid FROM {_TAG_LOCKS} AND pid > 0) AND (
        1 = (SELECT count(*) FROM pg_class WHERE relname = 'leasejobs_job')
        OR pid IN (
            SELECT pid FROM pg_locks JOIN pg_class ON oid = relation WHERE relnamespace = (
                SELECT relnamespace FROM pg_class WHERE oid = to_regclass('leasejobs_job'))))"""

logger = logging.getLogger("django_leasejobs")


class _Tagged(NamedTuple):
    pid: int
    job_id: int
    token: int


def tag_for(db: Database, job_id: int, token: int) -> Tag:
    """The tag of a job's transaction in `db`, which need not be the jobs database."""
    name = _NAME.format(job_id, token)
    if db.connection.alias == conf.alias() or not isinstance(db, Postgres):
        return Tag(name)
    return Tag(name, _installation(conf.alias()))


@cache
def _installation(alias: str) -> int:
    """Asked on a short-lived connection, since this thread may have no other use for one."""
    return _on_own_connection(alias, lambda db: db.installation())


def end(tokens: Mapping[int, int]) -> None:
    """End the transactions of each job under its token or an earlier one, in every database."""
    db = database()
    if isinstance(db, Postgres):
        _end(db, _find(db, tokens))
    if others := [
        alias
        for alias, settings in connections.settings.items()
        if alias != conf.alias() and vendor_of(settings) == "postgresql"
    ]:
        # On a thread, since a database that is down must not delay the renewal of leases.
        work = others, tokens, db.installation()
        thread = threading.Thread(target=_end_in, args=work, name="end-transactions", daemon=True)
        try:
            thread.start()
        except RuntimeError as error:  # There is no thread to spare. Idle timeouts still apply.
            logger.warning("Could not look for stale transactions in other databases: %s", error)


def _end_in(aliases: list[str], tokens: Mapping[int, int], installation: int) -> None:
    for alias in aliases:
        try:
            _on_own_connection(alias, lambda db: _end(db, _find(db, tokens, installation)))
        except Exception as error:
            logger.warning("Could not look for stale transactions in %r: %s", alias, error)


def end_if_locking(tokens: Mapping[int, int]) -> bool:
    """End each such transaction that locks its job's row, if that lease is still expired."""
    db = database()
    if not isinstance(db, Postgres):
        return False
    # `xmax` is the transaction that locked the row. A savepoint's id, or that of several lockers,
    # names no session. Then the holder counts if it has locked rows of this table at all.
    locks_it = f"""EXISTS (
        SELECT FROM leasejobs_job AS job
        WHERE id = %(job_id)s AND token = %(token)s AND leased_until < {db.now} AND (
            job.xmax = backend_xid
            OR NOT job.xmax = '0'
            AND NOT EXISTS (
                SELECT FROM pg_locks WHERE transactionid = job.xmax AND granted AND pid <> %(pid)s)
            AND EXISTS (
                SELECT FROM pg_locks WHERE pid = %(pid)s AND relation = job.tableoid
                AND mode IN ('RowShareLock', 'RowExclusiveLock'))))"""
    locking = [
        tagged
        for tagged in _find(db, tokens)
        if db.read(
            f"SELECT 1 FROM pg_stat_activity WHERE pid = %(pid)s AND {locks_it}",
            pid=tagged.pid,
            job_id=tagged.job_id,
            token=tokens[tagged.job_id],
        )
    ]
    return _end(db, locking)


def _find(
    db: Database, tokens: Mapping[int, int], installation: int | None = None
) -> list[_Tagged]:
    """Pass `installation` unless `db` is the jobs database."""
    locked = f"pid IN (SELECT pid FROM {_TAG_LOCKS} AND objid = {{}})".format
    if installation is None:
        ours = f"{locked(INSTALLATION)} OR {_OURS_WITHOUT_LOCK}"
    else:
        ours = f"{locked(installation)} AND datname = current_database()"
    statement = f"""
        SELECT pid, application_name FROM pg_stat_activity
        WHERE application_name ~ %(pattern)s AND pid <> pg_backend_pid() AND ({ours})"""
    found = [
        _Tagged(pid, *map(int, re.findall("[0-9]+", name)))
        for pid, name in db.read(statement, pattern=f"^{_PATTERN}$")
    ]
    return [tagged for tagged in found if tagged.token <= tokens.get(tagged.job_id, -1)]


def _end(db: Database, stale: list[_Tagged]) -> bool:
    """End them one by one, so that a refusal spares only that one. Return whether any was ended."""
    return sum(_terminate(db, tagged) for tagged in stale) > 0


def _terminate(db: Database, tagged: _Tagged) -> bool:
    # The name is checked again, since the session may have gone on to another job.
    statement = """
        SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE pid = %(pid)s AND application_name = %(name)s"""
    name = _NAME.format(tagged.job_id, tagged.token)
    # An assumed role may not end the sessions of the role that logged in, so try as that too.
    for role in ([], ["SET LOCAL ROLE NONE"]):
        with suppress(ProgrammingError):
            return bool(db.write(*role, statement, pid=tagged.pid, name=name))
    _warn_not_permitted(tagged)
    return False


@lru_cache
def _warn_not_permitted(tagged: _Tagged) -> None:
    logger.warning(
        "Session %d holds a stale transaction of job #%d, and this worker's role may not end it. "
        "Its idle timeout will. Let all workers log in as one role, or grant pg_signal_backend.",
        tagged.pid,
        tagged.job_id,
    )


def _on_own_connection(alias: str, work: Callable[[Database], T]) -> T:
    former = connections[alias]
    with closing(private_connection(_CONNECT_TIMEOUT, alias=alias)) as connection:
        connections[alias] = connection
        try:
            return work(database(alias))
        finally:
            connections[alias] = former
