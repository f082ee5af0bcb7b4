"""Handlers that leave something behind, and handlers that look for it."""

import asyncio
import decimal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
from asgiref.local import Local
from asgiref.sync import sync_to_async
from django.conf import settings
from django.db import connection, connections, transaction
from django.db.backends.signals import connection_created
from psycopg.rows import dict_row
from psycopg.types.string import TextLoader

from django_leasejobs import job, once
from tests.testapp.models import Effect


class Stack(threading.local):
    def __init__(self):
        self.items = []


plain, shared, critical, stack = threading.local(), Local(), Local(thread_critical=True), Stack()
late, held = {}, []
long_lived = ThreadPoolExecutor(1)


def passing(execute, *call):
    return execute(*call)


def set_up(connection, **_):
    connection.execute_wrappers.append(passing)
    connection.project = "set up"
    if connection.vendor == "postgresql":
        connection.cursor().execute("SET lock_timeout = %s", ["7s"])


if getattr(settings, "SET_UP_CONNECTIONS", False):
    connection_created.connect(set_up)


def value(sql, alias="default"):
    with connections[alias].cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchone()[0]


def driver():
    connection.ensure_connection()
    return connection.connection


def _half_read():
    Effect.objects.bulk_create([Effect(label="row")] * 3)
    held.append(rows := Effect.objects.iterator(chunk_size=1))
    next(rows)


def _connect_elsewhere():
    connection.close()
    connection.settings_dict["OPTIONS"]["application_name"] = "left"
    driver()


def _replace_wrapper():
    connections["default"] = connections.create_connection("default")
    connection.tenant = "left"


ON_THE_THREAD = {
    "local": lambda: setattr(plain, "user", "left"),
    "new local": lambda: setattr(late.setdefault("local", threading.local()), "user", "left"),
    "local with __init__": lambda: stack.items.append("left"),
    "asgiref": lambda: (setattr(shared, "user", "left"), setattr(critical, "user", "left")),
    "decimal": lambda: setattr(decimal.getcontext(), "prec", 3),
    "event loop": lambda: asyncio.set_event_loop(asyncio.new_event_loop()),
    "thread attribute": lambda: setattr(threading.current_thread(), "user", "left"),
    "profiler": lambda: sys.setprofile(lambda *_: None),
    "wrapper attribute": lambda: setattr(connection, "tenant", "left"),
    "execute_wrappers": lambda: connection.execute_wrappers.append(passing),
    "settings_dict": lambda: connection.settings_dict["TEST"].update(left=True),
    "another wrapper": _replace_wrapper,
}
IN_THE_SESSION = {
    "raw cursor": lambda: driver().cursor().execute("SET statement_timeout = 9000"),
    "driver": lambda: driver().execute(psycopg.sql.SQL("SELECT pg_advisory_lock({})").format(5)),
    "own cursor": lambda: psycopg.ClientCursor(driver()).execute(b"LISTEN left_behind"),
    "prepare=True": lambda: driver().execute("SELECT 1", prepare=True),
    "iterator": _half_read,
    "read_only": lambda: setattr(driver(), "read_only", True),
    "row_factory": lambda: setattr(driver(), "row_factory", dict_row),
    "loader": lambda: driver().adapters.register_loader("int8", TextLoader),
    "other alias": lambda: value("SELECT set_config('work_mem', '77MB', false)", "other"),
    "OPTIONS": _connect_elsewhere,
}


@job(max_attempts=1)
def leave(what, fail=False):
    if action := (ON_THE_THREAD | IN_THE_SESSION).get(what):
        action()
    else:
        connection.cursor().execute(what)
    if fail:
        raise ValueError(what)


@job(max_attempts=1)
def look_at_thread(use_stack=False):
    loop = None
    with suppress(RuntimeError):
        loop = asyncio.get_event_loop()
    places = (plain, shared, critical, late.get("local"), threading.current_thread())
    Effect.objects.exists()
    return {
        "users": [place.user for place in places if hasattr(place, "user")],
        "stack": stack.items if use_stack else [],
        "precision": decimal.getcontext().prec,
        "loop or profiler": bool(loop or sys.getprofile()),
        "tenant": getattr(connection, "tenant", None),
        "wrappers": len(connection.execute_wrappers),
        "project": connection.project,
        "settings": "left" in connection.settings_dict["TEST"],
    }


@job(max_attempts=1)
def look_at_session():
    names = "statement_timeout lock_timeout TimeZone search_path application_name app.tenant"
    with transaction.atomic():
        found = {name: value(f"SELECT current_setting('{name}', true)") for name in names.split()}
        found["read only"] = value("SHOW transaction_read_only")
    found["role"], found["work_mem"] = value("SELECT current_user"), value("SHOW work_mem", "other")
    found["left"] = value(
        """SELECT (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 5)
            + (SELECT count(*) FROM pg_class WHERE relnamespace = pg_my_temp_schema())
            + (SELECT count(*) FROM pg_listening_channels()) + (SELECT count(*) FROM pg_cursors)
            + (SELECT count(*) FROM pg_prepared_statements)"""
    )
    return found


@job(max_attempts=1)
def ask(sql):
    return value(sql)


@job(atomic=True)
def ordinary(key):
    """Does much that looks like a change to its session and is none. Returns the session."""
    Effect.objects.create(label="SET x; pg_advisory_lock(1)")
    assert list(Effect.objects.iterator())
    with once(key):
        value("SELECT pg_advisory_xact_lock(1), set_config('app.user', 'a', true)")
    return value("SELECT pg_backend_pid()")


@job(max_attempts=1)
def as_tenant(schema=None):
    if schema:
        connection.set_schema(schema)
    raw = driver().execute("SHOW search_path").fetchone()[0]
    return [value("SELECT who FROM owner"), raw, value("SELECT pg_backend_pid()")]


def _backend():
    return value("SELECT pg_backend_pid()")


@job(max_attempts=1)
def query_from_threads(how):
    """Returns the sessions that its threads used."""
    if how == "long-lived":
        return [long_lived.submit(_backend).result()]
    if how == "pool":
        with ThreadPoolExecutor(5) as pool:
            return list(pool.map(lambda _: _backend(), range(5)))
    found = []
    (thread := threading.Thread(target=lambda: found.append(_backend()))).start()
    thread.join()
    return found


@job(max_attempts=1)
async def query_from_executor():
    return [await sync_to_async(_backend, thread_sensitive=False)()]
