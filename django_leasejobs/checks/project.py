"""Checks of the settings, the handlers and the database server."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.core import checks
from django.core.management import get_commands
from django.db import DEFAULT_DB_ALIAS, connections

from django_leasejobs import conf, discovery
from django_leasejobs.core import reachability, registry
from django_leasejobs.core.handler_spec import METHOD, HandlerSpec
from django_leasejobs.cron import warning_about
from django_leasejobs.db import server_settings
from django_leasejobs.db.connections import engine_problem, server_problem
from django_leasejobs.db.errors import sequence_advice
from django_leasejobs.schedules import declarations
from django_leasejobs.values.text import suggestion

_READ_COMMITTED = 2  # psycopg's IsolationLevel.READ_COMMITTED


@checks.register("leasejobs")
def check_project(**kwargs: Any) -> list[checks.CheckMessage]:
    problems = [checks.Error(problem, id="leasejobs.E001") for problem in conf.read()[1]]
    if not problems:
        problems = [checks.Error(text, id="leasejobs.E005") for text in declarations.validated()[1]]
    engine = _unsupported(engine_problem(connections[conf.alias()]))
    return [*problems, *engine, *_transactions(), *_relations(), *_command()]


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


def _relations() -> Iterator[checks.CheckMessage]:
    ours = apps.get_app_config("django_leasejobs")
    for model in apps.get_models(include_auto_created=True):
        for field in () if model._meta.app_config is ours else model._meta.local_fields:
            target = getattr(field.related_model, "_meta", None)
            pruned = target and target.app_config is ours and target.model_name != "schedule"
            if pruned and getattr(field, "db_constraint", False):
                yield checks.Error(
                    "Workers prune the rows that this foreign key points at, which it would block.",
                    hint="Store the id in a BigIntegerField, or set db_constraint=False.",
                    obj=field,
                    id="leasejobs.E006",
                )


def _command() -> Iterator[checks.CheckMessage]:
    if (owner := get_commands().get("runjobs")) not in {"django_leasejobs", None}:
        yield checks.Warning(
            f"`manage.py runjobs` runs the command of {owner}, not the worker.",
            hint=f"Use `manage.py leasejobs run`, or list django_leasejobs before {owner}.",
            id="leasejobs.W002",
        )


@checks.register("leasejobs")
def check_handlers(**kwargs: Any) -> list[checks.CheckMessage]:
    return [
        checks.Warning(f"{handler.name} {text}", hint=hint, id=f"leasejobs.{code}")
        for handler in registry.handlers()
        for code, text, hint in _handler_problems(handler)
    ]


def _handler_problems(handler: HandlerSpec) -> Iterator[tuple[str, str, str]]:
    if (declared := handler.declaration) is None or not declared.is_imported:
        return
    if declared.has_rival:
        text = "is the name of several functions, and only one of them can be enqueued."
        yield "W011", text, reachability.SHARED_NAME
    elif handler.name == handler.path and "<" in handler.qualname:
        text = f"is declared in {declared.module}, under a name that other functions can get too."
        hint = "Give it a name=, or use functools.wraps, and list its present name in aliases."
        yield "W010", text, hint
    if reachability.wrapper_above(handler) is not None:
        text = "has a decorator above @job, which runs in a plain call but not in a job."
        yield "W012", text, reachability.DECORATOR_ORDER
    if handler.receiver:
        yield "W013", f"is a method, but a job cannot store its {handler.receiver}.", METHOD


@checks.register("leasejobs")
def check_likely_mistakes(**kwargs: Any) -> list[checks.CheckMessage]:
    """Warn of schedules and settings that are valid, but probably not what was meant."""
    return [*_both_day_fields(), *_excluded_apps()]


def _both_day_fields() -> Iterator[checks.CheckMessage]:
    for name, cron in declarations.declared_crons().items():
        if warning := warning_about(cron):
            yield checks.Warning(f"Schedule {name!r}: {warning}", id="leasejobs.W040")


def _excluded_apps() -> Iterator[checks.CheckMessage]:
    known = {name for app in apps.get_app_configs() for name in discovery.names_of(app)}
    for name in conf.read()[0].exclude_apps:
        if name not in known:
            yield checks.Warning(
                f"LEASEJOBS['EXCLUDE_APPS'] lists {name!r}, which is not an installed app."
                + suggestion(name, known),
                id="leasejobs.W041",
            )
