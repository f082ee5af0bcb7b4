"""Checks of the jobs database: its engine, its transactions and its server's settings."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.core import checks
from django.db import DEFAULT_DB_ALIAS, connections

from django_leasejobs import conf
from django_leasejobs.core import registry
from django_leasejobs.db import server_settings
from django_leasejobs.db.connections import engine_problem, server_problem
from django_leasejobs.db.errors import sequence_advice

_READ_COMMITTED = 2  # psycopg's IsolationLevel.READ_COMMITTED


@checks.register("leasejobs")
def check_database(**kwargs: Any) -> list[checks.CheckMessage]:
    return [*_unsupported(engine_problem(connections[conf.alias()])), *_transactions()]


@checks.register(checks.Tags.database)
def check_server(**kwargs: Any) -> list[checks.CheckMessage]:
    """This check connects, so it runs only when a command such as `migrate` asks for it."""
    asked = conf.alias() in (kwargs.get("databases") or ())
    return [*_unsupported(server_problem(connections[conf.alias()]))] if asked else []


@checks.register(checks.Tags.database)
def check_server_settings(**kwargs: Any) -> list[checks.CheckMessage]:
    if conf.alias() not in (kwargs.get("databases") or ()):
        return []
    return [*_default_isolation(), *_idle_limit(), *_sequences()]


def _default_isolation() -> Iterator[checks.CheckMessage]:
    overridden = "isolation_level" in connections[conf.alias()].settings_dict["OPTIONS"]
    if not overridden and (level := server_settings.strict_isolation()):
        yield checks.Warning(
            f"Transactions in the jobs database {conf.alias()!r} default to {level}. A job with "
            "atomic=True then fails if its lease is renewed while it runs, and once() and "
            "duplicate keys can raise serialization errors in your own transactions.",
            hint="Set isolation_level to IsolationLevel.READ_COMMITTED in its OPTIONS, or reset "
            "default_transaction_isolation on the server.",
            id="leasejobs.W020",
        )


def _idle_limit() -> Iterator[checks.CheckMessage]:
    atomic = [handler for handler in registry.handlers() if handler.options.atomic]
    limit = server_settings.idle_transaction_limit()
    longer = [h.name for h in atomic if limit and (h.options.timeout or float("inf")) > limit]
    if longer:
        yield checks.Warning(
            f"{longer[0]} has atomic=True, and may run for longer than the server's "
            f"idle_in_transaction_session_timeout of {limit:g} seconds. If it sends no "
            "statement for that long, the server ends its transaction.",
            hint="Give the handler a shorter timeout, or the workers' role a longer limit.",
            id="leasejobs.W021",
        )


def _sequences() -> Iterator[checks.CheckMessage]:
    tables = [
        model._meta.db_table for model in apps.get_app_config("django_leasejobs").get_models()
    ]
    if behind := server_settings.tables_ahead_of_their_sequence(sorted(set(tables))):
        yield checks.Warning(
            f"The id sequence is behind the rows of {', '.join(behind)}, so new rows are refused.",
            hint=sequence_advice(conf.alias()),
            id="leasejobs.W022",
        )


def _unsupported(problem: str | None) -> Iterator[checks.CheckMessage]:
    if problem:
        yield checks.Error(
            f"The jobs database {conf.alias()!r} {problem}, but django-leasejobs needs "
            "PostgreSQL 14 or later, or for development SQLite 3.35 or later.",
            hint="LEASEJOBS['DATABASE'] can name another entry of DATABASES.",
            id="leasejobs.E002",
        )


def _transactions() -> Iterator[checks.CheckMessage]:
    atomic = [handler.name for handler in registry.handlers() if handler.options.atomic]
    if atomic and conf.alias() != DEFAULT_DB_ALIAS:
        yield checks.Error(
            f"{atomic[0]} has atomic=True, but jobs are kept in the separate database "
            f"{conf.alias()!r}, which cannot commit together with the handler's writes.",
            hint="Use once(), or keep the jobs in the default database.",
            id="leasejobs.E003",
        )
    options = connections[conf.alias()].settings_dict["OPTIONS"]
    if options.get("isolation_level", _READ_COMMITTED) > _READ_COMMITTED:
        level, code = (checks.ERROR, "E004") if atomic else (checks.WARNING, "W001")
        yield checks.CheckMessage(
            level,
            f"The jobs database {conf.alias()!r} has an isolation_level above READ COMMITTED, "
            "under which atomic=True, once() and duplicate keys raise serialization errors.",
            hint="Remove isolation_level from its OPTIONS.",
            id=f"leasejobs.{code}",
        )
