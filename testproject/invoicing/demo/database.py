"""A clean start for each demo, in a database that is nobody else's."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from django.core.management import CommandError, call_command
from django.db import DatabaseError, connection
from django.db.models.functions import Now

from django_leasejobs.models import Job, Worker

from .worker import LEASE

_ELSEWHERE = "Stop it, or name another database in LEASEJOBS_DEMO_DATABASE."


def describe() -> str:
    name = connection.settings_dict["NAME"]
    return f"SQLite ({name})" if connection.vendor == "sqlite" else f"PostgreSQL ({name})"


@contextmanager
def emptied() -> Iterator[None]:
    """Lock the database against other demos, migrate it and empty it."""
    with ExitStack() as stack:
        try:
            tables = set(connection.introspection.table_names())
        except DatabaseError as error:
            raise CommandError(f"Cannot open {describe()}: {error}") from None
        _refuse_other_projects(tables)
        if not _lock(stack):
            raise CommandError(f"Another demo is using {describe()}. {_ELSEWHERE}")
        call_command("migrate", verbosity=0)
        _refuse_other_workers()
        call_command("flush", interactive=False, verbosity=0)
        yield


def _refuse_other_projects(tables: set[str]) -> None:
    ours = {"django_migrations", *connection.introspection.django_table_names()}
    # Django's own tables are any project's, unless the invoicing app's stand beside them.
    shared = any(table.startswith(("auth_", "leasejobs_")) for table in tables)
    foreign = sorted(tables - ours)
    if foreign or (shared and "invoicing_account" not in tables and _has_rows(tables)):
        such_as = f", such as the table {foreign[0]}" if foreign else ""
        raise CommandError(
            f"The demo empties its database, and {describe()} holds another project's data"
            f"{such_as}. Name a database of its own in LEASEJOBS_DEMO_DATABASE."
        )


def _has_rows(tables: set[str]) -> bool:
    with connection.cursor() as cursor:
        for table in tables & {"auth_user", Job._meta.db_table}:
            cursor.execute(f"SELECT 1 FROM {table} LIMIT 1")
            if cursor.fetchone():
                return True
    return False


def _lock(stack: ExitStack) -> bool:
    """Take a lock that ends with this process, however that ends."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_try_advisory_lock(hashtext('leasejobs demo'))")
            return bool(cursor.fetchone()[0])
    file = stack.enter_context(Path(f"{connection.settings_dict['NAME']}-lock").open("w"))  # noqa: SIM115
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _refuse_other_workers() -> None:
    """A worker that was just killed looks live for as long as its lease, so wait for that."""
    deadline = time.monotonic() + 2 * LEASE
    while worker := Worker.objects.filter(stopped_at=None, expires_at__gt=Now()).first():
        if time.monotonic() > deadline:
            raise CommandError(f"A worker (pid {worker.pid}) is using {describe()}. {_ELSEWHERE}")
        time.sleep(0.2)
