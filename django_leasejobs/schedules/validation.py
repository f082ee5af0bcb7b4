"""Checking what people write about a schedule, in code or in a row, and giving its clean form."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from django.conf import settings

from django_leasejobs import cron
from django_leasejobs.core import options
from django_leasejobs.core.handler_spec import HandlerSpec
from django_leasejobs.core.handlers import spec_of
from django_leasejobs.core.registry import require
from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.values.durations import to_seconds
from django_leasejobs.values.text import clean_name, suggestion

from .timing import Timing

DEFAULT_LATE_AFTER = 300.0
CATCH_UP = ("latest", "all", "none")
OVERLAP = ("allow", "skip")

Values = dict[str, Any]


def clean(given: Mapping[str, Any], *, with_settings: bool = True) -> tuple[Values, dict[str, str]]:
    """Return the clean value of each field that is sound, and the problem of each that is not.

    Without settings, the default zone is left blank and the arguments' values are not checked.
    """
    values: Values = {}
    problems: dict[str, str] = {}

    @contextmanager
    def blame(field: str) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            problems[field] = str(error)

    for field, read in _READERS.items():
        with blame(field):
            values[field] = read(given[field], field)
    if with_settings and values.get("timezone") == "":
        with blame("timezone"):
            values["timezone"] = _project_zone()
    if not problems.keys() & {"cron", "every", "timezone"}:
        with blame("cron"):
            _check_timing(Timing(values["cron"], values["every"], values["timezone"] or "UTC"))
    if handler := values.pop("handler", None):
        values["handler"] = handler.name
        with blame("handler"):
            values |= _variant(handler)
        if not problems.keys() & {"args", "kwargs"}:
            check = _for_checking(handler).job_data if with_settings else handler.parameters.check
            with blame("args" if values["args"] and not values["kwargs"] else "kwargs"):
                check(values["args"], values["kwargs"])
    return values, problems


def keyless(handler: HandlerSpec) -> HandlerSpec:
    """The occurrence is a job's identity. The handler's key would swallow all but the first."""
    return handler.replace(key_function=None)


def _for_checking(handler: HandlerSpec) -> HandlerSpec:
    """A variant that calls none of the project's code, which may need a database."""
    variant = keyless(handler)
    if callable(handler.options.limit_by):
        variant.limit_function = None
    return variant


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _or(default: Any, read: Callable[[Any, str], Any]) -> Callable[[Any, str], Any]:
    return lambda value, what: default if _is_blank(value) else read(value, what)


def _handler(value: object, what: str) -> HandlerSpec:
    return require(clean_name(value, what)) if isinstance(value, str) else spec_of(value)


def _variant(handler: HandlerSpec) -> Values:
    """What `using` changed, as far as a row can hold it."""
    registered = require(handler.name)
    theirs, usual = handler.settings, registered.settings
    if (
        theirs.run_at
        or theirs.delay
        or (handler.key_function and not _same_key(handler, registered))
    ):
        raise InvalidOption(
            "A schedule sets its jobs' times and gives them no key. "
            "Of using(), it takes only queue and priority."
        )
    changed = [f for f in ("queue", "priority") if getattr(theirs, f) != getattr(usual, f)]
    return {field: getattr(theirs, field) for field in changed}


def _same_key(handler: HandlerSpec, registered: HandlerSpec) -> bool:
    # A variant shares its original's options. A handler from before a reload does not.
    return (
        handler.key_function is registered.key_function or handler.options is not registered.options
    )


def read_args(value: object, what: str = "args") -> list[Any]:
    if not isinstance(value, list | tuple | None):
        raise InvalidArguments(f"{what} must be a list, such as [4], not {value!r:.60}.")
    return list(value or ())


def read_kwargs(value: object, what: str = "kwargs") -> dict[str, Any]:
    if not isinstance(value, Mapping | None):
        raise InvalidArguments(
            f'{what} must be a dict, such as {{"account": 4}}, not {value!r:.60}.'
        )
    return dict(value or {})


def one_of(words: tuple[str, ...], value: object, what: str) -> str:
    word = value.strip().lower() if isinstance(value, str) else None
    if word is None or word not in words:
        raise InvalidOption(
            f"{what} must be {' or '.join(map(repr, words))}, not {value!r:.60}."
            + suggestion(value, words)
        )
    return word


def _project_zone() -> str:
    try:
        return cron.get_zone(settings.TIME_ZONE).key
    except ValueError as error:
        raise InvalidOption(f"Give a timezone, since TIME_ZONE cannot serve. {error}") from None


def _check_timing(timing: Timing) -> None:
    if timing.cron and timing.every:
        raise InvalidOption("Give cron or every, not both.")
    if not timing.cron and not timing.every:
        raise InvalidOption('Give cron, such as "30 2 * * *", or every, in seconds.')
    # The zone may skip the only time that the expression names.
    timing.after(datetime.now(UTC).replace(second=0, microsecond=0))


_READERS: dict[str, Callable[[Any, str], Any]] = {
    "name": clean_name,
    "handler": _handler,
    "args": read_args,
    "kwargs": read_kwargs,
    "queue": _or("", clean_name),
    "priority": _or(None, options.priority),
    "cron": _or("", lambda value, what: cron.normalize(value)),
    "every": _or(None, lambda value, what: to_seconds(value, what, least=1)),
    "timezone": _or("", lambda value, what: cron.get_zone(value).key),
    "catch_up": lambda value, what: one_of(CATCH_UP, value, what),
    "overlap": lambda value, what: one_of(OVERLAP, value, what),
    "late_after": _or(DEFAULT_LATE_AFTER, lambda value, what: to_seconds(value, what, least=1)),
}

#: Everything that makes a schedule what it is. A row's other columns are its progress.
FIELDS = tuple(_READERS)


def values_of(row: object) -> Values:
    return {field: getattr(row, field) for field in FIELDS}
