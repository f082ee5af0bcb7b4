"""The handler of the schedules that cannot run their task directly."""

from functools import cache
from typing import Any

from celery.beat import BeatLazyFunc

from django_leasejobs import conf
from django_leasejobs.celery.app import loaded_app
from django_leasejobs.core.handler_spec import HandlerSpec
from django_leasejobs.exceptions import GiveUp

from .app_entries import entries_of

NAME = "leasejobs.celery.beat"


@cache
def handler() -> HandlerSpec:
    """On the default database, the task's job commits with this job's end, so it is sent once."""
    return HandlerSpec(send, {"name": NAME, "atomic": conf.alias() == "default", "max_attempts": 3})


def send(
    task: str,
    entry: str | None = None,
    args: list[Any] | None = None,
    kwargs: dict[str, Any] | None = None,
    options: dict[str, Any] | None = None,
) -> str | None:
    """Send a task, with this call or with that of an entry. Return the task's id."""
    app = loaded_app()
    if entry is not None:
        if (given := entries_of(app).get(entry)) is None or given["task"] != task:
            raise GiveUp(f"beat_schedule has no entry {entry!r} for {task} any more.")
        args, kwargs, options = given.get("args"), given.get("kwargs"), given.get("options")
    result = app.tasks[task].apply_async(
        [_evaluated(value) for value in args or ()],
        {name: _evaluated(value) for name, value in (kwargs or {}).items()},
        **{**(options or {}), "headers": headers(options or {})},
    )
    # A base class that prevents duplicates may return anything.
    return getattr(result, "id", None)


def headers(options: dict[str, Any]) -> dict[str, Any]:
    return {**(options.get("headers") or {}), "celery_beat_task": True}


def _evaluated(value: object) -> object:
    return value() if isinstance(value, BeatLazyFunc) else value
