"""Connections that a worker or a probe keeps for itself."""

import os
import socket
from contextlib import suppress
from typing import Any

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.utils import load_backend

from django_leasejobs import conf


def private_connection(timeout: float) -> BaseDatabaseWrapper:
    """A connection to the jobs database that is outside any pool, and not yet open."""
    settings = worker_settings(connections.settings[conf.alias()], timeout)
    settings["OPTIONS"].pop("server_side_binding", None)
    backend = load_backend(settings["ENGINE"])
    connection: BaseDatabaseWrapper = backend.DatabaseWrapper(
        settings | {"AUTOCOMMIT": True}, conf.alias()
    )
    # With DEBUG on, Django would keep the text of thousands of large statements.
    connection.make_debug_cursor = connection.make_cursor  # type: ignore[method-assign, assignment]
    return connection


def is_direct(connection: BaseDatabaseWrapper) -> bool:
    """Whether the session is ours alone. A pooler such as PgBouncer invents a process id."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return bool(cursor.fetchone()[0] == connection.connection.info.backend_pid)


def cut(connection: BaseDatabaseWrapper) -> None:
    """From any thread, make whatever waits on a PostgreSQL connection fail now."""
    if connection.vendor == "postgresql":
        # It may be closed already, which is all that is wanted.
        with suppress(Exception), socket.socket(fileno=os.dup(connection.connection.fileno())) as s:
            s.shutdown(socket.SHUT_RDWR)


def worker_settings(settings: dict[str, Any], patience: float) -> dict[str, Any]:
    """An entry of DATABASES, for a connection that is kept and that notices a dead peer."""
    options = {name: value for name, value in settings["OPTIONS"].items() if name != "pool"}
    if "postgresql" in settings["ENGINE"] or "postgis" in settings["ENGINE"]:
        seconds = min(max(2, round(patience / 2)), 60)
        options = {
            "connect_timeout": seconds,
            "keepalives_idle": seconds,
            "keepalives_interval": max(1, seconds // 3),
            "keepalives_count": 3,
            "tcp_user_timeout": seconds * 2000,
        } | options
    return settings | {"OPTIONS": options, "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": False}
