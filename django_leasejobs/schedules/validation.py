"""Validate and normalise a schedule's fields, whether they come from code or from a row."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any

from django.conf import settings

from django_leasejobs import cron
from django_leasejobs.core import options
from django_leasejobs.core.handler_spec import HandlerSpec
from django_leasejobs.core.handlers import spec_of
from django_leasejobs.core.registry import require
from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.values.durations import to_seconds
from django_leasejobs.values.text import clean_name, clean_schedule_name, shown, suggestion

from .timing import Timing

DEFAULT_LATE_AFTER = 300.0
CATCH_UP = ("latest", "all", "none")
OVERLAP = ("allow", "skip")

Values = dict[str, Any]


def clean(given: Mapping[str, Any], *, with_settings: bool = True) -> tuple[Values, dict[str, str]]:
    """Return the cleaned values of the valid fields, and an error message for each invalid field.

    If `with_settings` is false, the default zone stays blank and argument values are not checked.
    """
    values: Values = {}
    problems: dict[str, str] = {}

    @contextmanager
    def errors_of(field: str) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            problems[field] = str(error)

    for field, read in _READERS.items():
        with errors_of(field):
            values[field] = read(given[field], field)
    if with_settings and values.get("timezone") == "":
        with errors_of("timezone"):
            values["timezone"] = _project_zone()
    if not problems.keys() & {"cron", "every", "timezone"}:
        with errors_of("cron"):
            _check_timing(Timing(values["cron"], values["every"], values["timezone"] or "UTC"))
    if handler := values.pop("handler", None):
        values["handler"] = handler.name
        with errors_of("handler"):
            values |= _overrides(handler)
        if not problems.keys() & {"args", "kwargs"}:
            check = _for_checking(handler).job_data if with_settings else handler.parameters.check
            with errors_of("args" if values["args"] and not values["kwargs"] else "kwargs"):
                check(values["args"], values["kwargs"])
    return values, problems


def _for_checking(handler: HandlerSpec) -> HandlerSpec:
    """Copy a handler without the project's callables, which might query the database."""
    given = handler.options
    return handler.replace(
        key_function=None,
        limit_function=None if callable(given.limit_by) else handler.limit_function,
        line_function=None if callable(given.ordered_by) else handler.line_function,
        fair_function=None if callable(given.fair_by) else handler.fair_function,
    )


def _optional(default: Any, read: Callable[[Any, str], Any]) -> Callable[[Any, str], Any]:
    return lambda value, what: default if _is_blank(value) else read(value, what)


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _handler(value: object, what: str) -> HandlerSpec:
    return require(clean_name(value, what)) if isinstance(value, str) else spec_of(value)


def _overrides(handler: HandlerSpec) -> Values:
    """Return the queue and priority that `using` changed. Refuse its other options."""
    registered = require(handler.name)
    given, usual = handler.settings, registered.settings
    # A copy made by `using` shares the original's options. A handler from before a module reload
    # does not, so its key and its expiry cannot be compared.
    is_copy = handler.options is registered.options
    new_key = is_copy and handler.key_function not in (None, registered.key_function)
    new_expiry = is_copy and given.expires != usual.expires
    if given.run_at or given.delay or new_key or new_expiry:
        raise InvalidOption(
            "A schedule sets its jobs' times and gives them no key. "
            "Of using(), it takes only queue and priority."
            + (" Give expires to the handler's declaration instead." if new_expiry else "")
        )
    changed = [f for f in ("queue", "priority") if getattr(given, f) != getattr(usual, f)]
    return {field: getattr(given, field) for field in changed}


def read_args(value: object, what: str = "args") -> list[Any]:
    if not isinstance(value, list | tuple | None):
        raise InvalidArguments(f"{what} must be a list, such as [4], not {shown(value)}.")
    return list(value or ())


def read_kwargs(value: object, what: str = "kwargs") -> dict[str, Any]:
    if not isinstance(value, Mapping | None):
        raise InvalidArguments(
            f'{what} must be a dict, such as {{"account": 4}}, not {shown(value)}.'
        )
    return dict(value or {})


def one_of(words: tuple[str, ...], value: object, what: str) -> str:
    word = value.strip().lower() if isinstance(value, str) else None
    if word is None or word not in words:
        raise InvalidOption(
            f"{what} must be {' or '.join(map(repr, words))}, not {shown(value)}."
            + suggestion(value, words)
        )
    return word


def _project_zone() -> str:
    try:
        return str(cron.get_zone(settings.TIME_ZONE))
    except ValueError as error:
        raise InvalidOption(f"Give a timezone, since TIME_ZONE cannot serve. {error}") from None


def _check_timing(timing: Timing) -> None:
    if timing.cron and timing.every:
        raise InvalidOption("Give cron or every, not both.")
    if not timing.cron and not timing.every:
        raise InvalidOption('Give cron, such as "30 2 * * *", or every, in seconds.')
    # This raises if a clock change always skips the only time that the expression names.
    timing.after(datetime.now(UTC).replace(second=0, microsecond=0))


_seconds = partial(to_seconds, least=1)
_READERS: dict[str, Callable[[Any, str], Any]] = {
    "name": clean_schedule_name,
    "handler": _handler,
    "args": read_args,
    "kwargs": read_kwargs,
    "queue": _optional("", clean_name),
    "priority": _optional(None, options.priority),
    "cron": _optional("", lambda value, what: cron.normalize(value)),
    "every": _optional(None, _seconds),
    "timezone": _optional("", lambda value, what: str(cron.get_zone(value))),
    "catch_up": partial(one_of, CATCH_UP),
    "overlap": partial(one_of, OVERLAP),
    "late_after": _optional(DEFAULT_LATE_AFTER, _seconds),
}

#: The fields that define a schedule. The row's other columns track its progress.
FIELDS = tuple(_READERS)


def values_of(row: object) -> Values:
    return {field: getattr(row, field) for field in FIELDS}
