"""Connections that a worker or a probe keeps for itself, and questions about any connection."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.utils import load_backend

from django_leasejobs import conf

from .sockets import readable

_OPEN_OR_FAILED = {2, 3}  # libpq's PQTRANS_INTRANS and PQTRANS_INERROR
# Each new connection waits this long for each dead host that is listed before the primary.
_CONNECT_TO_ONE_OF_MANY = 3


def private_connection(
    timeout: float, settings: dict[str, Any] | None = None, alias: str | None = None
) -> BaseDatabaseWrapper:
    """A connection, by default to the jobs database, that is outside any pool and not yet open."""
    alias = alias or conf.alias()
    settings = worker_settings(settings or connections.settings[alias], timeout)
    settings["OPTIONS"].pop("server_side_binding", None)
    backend = load_backend(settings["ENGINE"])
    connection: BaseDatabaseWrapper = backend.DatabaseWrapper(
        settings | {"AUTOCOMMIT": True}, alias
    )
    # With DEBUG on, Django would keep the text of thousands of large statements.
    connection.make_debug_cursor = connection.make_cursor  # type: ignore[method-assign, assignment]
    return connection


def worker_settings(settings: dict[str, Any], timeout: float) -> dict[str, Any]:
    """An entry of DATABASES, for a connection that is kept and that notices a dead peer."""
    options = {name: value for name, value in settings["OPTIONS"].items() if name != "pool"}
    if vendor_of(settings) == "postgresql":
        seconds = min(max(2, round(timeout / 2)), 60)
        listed = count_hosts(settings) > 1
        options = {
            "connect_timeout": min(seconds, _CONNECT_TO_ONE_OF_MANY) if listed else seconds,
            "keepalives_idle": seconds,
            "keepalives_interval": max(1, seconds // 3),
            "keepalives_count": 3,
            "tcp_user_timeout": seconds * 2000,
        } | options
    return settings | {"OPTIONS": options, "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": False}


def vendor_of(settings: dict[str, Any]) -> str | None:
    """The kind of database in an entry of DATABASES. An engine may have any name."""
    try:
        return str(load_backend(settings["ENGINE"]).DatabaseWrapper.vendor)
    except ImproperlyConfigured:  # The entry may be for another machine, which has its driver.
        return None


@contextmanager
def without_pools() -> Iterator[None]:
    """Turn off Django's `pool` option in this process, and close any pool that is open.

    A pool holds several connections for as long as the process lives, after a single query.
    """
    entries = connections.settings
    pooled = {
        alias: entry["OPTIONS"]
        for alias, entry in entries.items()
        if entry["OPTIONS"].get("pool") and vendor_of(entry) == "postgresql"
        if not connections[alias].in_atomic_block
    }
    for alias, options in pooled.items():
        connection: Any = connections[alias]
        connection.close()
        connection.close_pool()
        entries[alias]["OPTIONS"] = {name: options[name] for name in options.keys() - {"pool"}}
    try:
        yield
    finally:
        for alias, options in pooled.items():
            connections[alias].close()
            entries[alias]["OPTIONS"] = options


def probe_settings(timeout: float) -> dict[str, Any]:
    """The jobs database's entry of DATABASES, with short timeouts in place of the project's."""
    settings: dict[str, Any] = connections.settings[conf.alias()]
    postgres = is_postgres(connections[conf.alias()])
    limit = {"connect_timeout": 2} if postgres else {"timeout": timeout}
    return settings | {"OPTIONS": settings["OPTIONS"] | limit}


def longest_connect(settings: dict[str, Any], timeout: float) -> float:
    """How many seconds a worker may take to connect with this entry of DATABASES."""
    options = worker_settings(settings, timeout)["OPTIONS"]
    if vendor_of(settings) == "sqlite":
        return float(options.get("timeout", 5))
    return count_hosts(settings) * float(options.get("connect_timeout") or 130)  # psycopg's limit


def count_hosts(settings: dict[str, Any]) -> int:
    """How many PostgreSQL hosts an entry of DATABASES lists. libpq tries them in turn."""
    options = settings["OPTIONS"]
    hosts = settings.get("HOST") or options.get("host") or options.get("hostaddr")
    return str(hosts).count(",") + 1


def asks_for_primary(settings: dict[str, Any]) -> bool:
    """Whether libpq passes over the standbys among the hosts of an entry of DATABASES."""
    wanted = settings["OPTIONS"].get("target_session_attrs") or os.getenv("PGTARGETSESSIONATTRS")
    return wanted in {"read-write", "primary"}


def is_postgres(connection: BaseDatabaseWrapper) -> bool:
    return connection.vendor == "postgresql"


def engine_problem(connection: Any) -> str | None:
    """Why this kind of database is not supported, or None if it is."""
    if connection.vendor == "sqlite":
        too_old = connection.Database.sqlite_version_info < (3, 35)
        return f"is SQLite {connection.Database.sqlite_version}" if too_old else None
    if connection.vendor != "postgresql":
        return f"uses {connection.settings_dict['ENGINE']}"
    return None


def server_problem(connection: Any) -> str | None:
    """Unlike `engine_problem`, this connects."""
    if connection.vendor == "postgresql" and (version := connection.get_database_version()[0]) < 14:
        return f"is PostgreSQL {version}"
    return None


def is_in_memory(connection: Any) -> bool:
    """Whether this is an SQLite database that no other process can open."""
    return bool(connection.vendor == "sqlite" and connection.is_in_memory_db())


def is_direct(connection: BaseDatabaseWrapper) -> bool:
    """Whether the session is ours alone. A pooler such as PgBouncer invents a process id."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return bool(cursor.fetchone()[0] == connection.connection.info.backend_pid)


def in_transaction(connection: BaseDatabaseWrapper) -> bool:
    """Whether a transaction is open, be it by `atomic`, `set_autocommit` or a raw BEGIN."""
    autocommit_changed = connection.autocommit != connection.settings_dict["AUTOCOMMIT"]
    if connection.in_atomic_block or autocommit_changed:
        return True
    if is_postgres(connection):
        return connection.connection.pgconn.transaction_status in _OPEN_OR_FAILED
    return bool(getattr(connection.connection, "in_transaction", False))


def is_read_only(connection: BaseDatabaseWrapper) -> bool:
    """Whether PostgreSQL has reported that this session cannot write. This sends it nothing."""
    reported = connection.connection.pgconn.parameter_status
    return b"on" in (reported(b"in_hot_standby"), reported(b"default_transaction_read_only"))


def may_be_closed(connection: BaseDatabaseWrapper) -> bool:
    """Whether the server seems to have closed an idle connection. This sends it nothing."""
    if not is_postgres(connection):
        return False
    if connection.connection.closed:
        return True
    # An idle connection has nothing to read, unless the server has sent its last message.
    return bool(readable([connection.connection.fileno()], 0))


def cut(connection: BaseDatabaseWrapper) -> None:
    """From any thread, make whatever waits on a PostgreSQL connection fail now."""
    if is_postgres(connection):
        # It may be closed already, which is all that is wanted.
        with suppress(Exception):
            fd = socket.dup(connection.connection.fileno())
            with socket.socket(fileno=fd) as copy:
                copy.shutdown(socket.SHUT_RDWR)
