"""The options of a handler, checked where they are declared."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, TypedDict

from django.conf import settings
from django.utils import timezone

from django_leasejobs.exceptions import InvalidOption, JobLost, JobTimeout
from django_leasejobs.values.durations import Duration, parse, to_seconds
from django_leasejobs.values.text import clean_name, shown, suggestion

from . import retry_rules, timing_options
from .backoff import DEFAULT as DEFAULT_BACKOFF
from .backoff import Backoff

Template = str | Callable[..., object]

MOST = 2**31 - 1


class JobOptions(TypedDict, total=False):
    """The keywords of `@job`."""

    name: str
    aliases: Sequence[str]
    queue: str
    priority: int
    max_attempts: int
    backoff: Duration | Callable[[int], Duration]
    retry_on: type[BaseException] | Collection[type[BaseException]] | None
    give_up_on: type[BaseException] | Collection[type[BaseException]]
    timeout: Duration | None
    key: Template | None
    key_until: Duration | Literal["started", "finished"]
    debounce: Duration | None
    debounce_max: Duration | None
    expires: Duration | None
    on_dead: object  # A handler or a task.
    atomic: bool
    keep_logs: bool
    max_running: int | None
    rate: str | None
    limit_by: Template | None
    ordered_by: Template | None
    fair_by: Template | None


class Rate(NamedTuple):
    starts: int
    seconds: float


class OnDead(NamedTuple):
    """The `on_dead` handler: its name, and what each job stores about it."""

    name: str
    stored: str


@dataclass(frozen=True, slots=True)
class Options:
    aliases: tuple[str, ...] = ()
    queue: str = "default"
    priority: int = 0
    max_attempts: int = 10
    backoff: Backoff = DEFAULT_BACKOFF
    retry_on: retry_rules.ErrorClasses | None = None
    give_up_on: retry_rules.ErrorClasses = ()
    timeout: float | None = 3600.0
    key: Template | None = None
    key_until: float | str = 7 * 86400.0
    debounce: float | None = None
    debounce_max: float | None = None
    expires: float | None = None
    on_dead: OnDead | None = None
    atomic: bool = False
    keep_logs: bool = False
    max_running: int | None = None
    rate: Rate | None = None
    limit_by: Template | None = None
    ordered_by: Template | None = None
    fair_by: Template | None = None
    # Not a keyword of `@job`. Tasks have one attempt, and yet run again if their process dies.
    crash_counts_at_once: bool = True
    # Whether `backoff` is a function, for a coordinator, which has the default in its place.
    backoff_function: bool = False
    # Whether `give_up_on` names JobTimeout or JobLost, for a coordinator, which has no classes.
    timeout_is_final: bool = False
    crash_is_final: bool = False
    # Not a keyword either: whether the handler is an `async def`.
    is_async: bool = False

    @property
    def needs_no_thread(self) -> bool:
        """Whether its jobs can wait on the loop. An atomic job keeps a connection throughout."""
        return self.is_async and not self.atomic

    @property
    def limited(self) -> bool:
        return self.max_running is not None or self.rate is not None


# A worker that does not know a job's handler must not give up on the job.
UNKNOWN_HANDLER = Options(max_attempts=MOST)


def read(given: Mapping[str, Any]) -> Options:
    """Check the keywords of `@job`."""
    values: dict[str, Any] = {}
    for option, value in given.items():
        if option not in _READERS:
            raise InvalidOption(f"there is no option {option!r}.{suggestion(option, _READERS)}")
        if value is None and option in _MAY_BE_NONE:
            values[option] = value
        else:
            values[option] = _READERS[option](value, option)
    final = values.get("give_up_on", ())
    values.update(timeout_is_final=JobTimeout in final, crash_is_final=JobLost in final)
    options = Options(**timing_options.with_debounce(values))
    retry_rules.check(options.retry_on, options.give_up_on)
    if options.retry_on and options.max_attempts == 1:
        raise InvalidOption("retry_on needs max_attempts above 1, or nothing is retried.")
    if options.limit_by is not None and not options.limited:
        raise InvalidOption("limit_by divides a limit, so it needs max_running or rate.")
    if options.limit_by is not None and options.fair_by is not None:
        raise InvalidOption("the values of limit_by take turns already, so leave out fair_by.")
    return options


def whole_number(value: object, what: str, least: int = 1, most: int = MOST) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise InvalidOption(
            f"{what} must be a whole number from {least} to {most:,}, not {shown(value)}."
        )
    return int(value)


def priority(value: object, what: str = "priority") -> int:
    return whole_number(value, what, -100, 100)


def instant(value: object, what: str) -> datetime:
    """Return a caller's datetime in UTC. It may be naive only where USE_TZ is off."""
    if not isinstance(value, datetime):
        raise InvalidOption(f"{what} must be a datetime, not {shown(value)}.")
    if timezone.is_naive(value):
        if settings.USE_TZ:
            raise InvalidOption(
                f"{what} is naive, so it names no instant. "
                "Use timezone.now() or timezone.make_aware()."
            )
        value = timezone.make_aware(value, timezone.get_default_timezone())
    if not 1970 <= value.year < 9999:
        raise InvalidOption(f"{what} must lie in the years 1970 to 9998.")
    return value.astimezone(UTC)


_RATE = re.compile(r"\s*([0-9]{1,9})\s*(?:/|per\b)\s*([0-9]{0,6})\s*([a-z]+)\s*")


def rate(value: object, what: str = "rate") -> Rate:
    match = _RATE.fullmatch(value.lower()) if isinstance(value, str) and len(value) < 99 else None
    if match and int(match[1]) and (period := parse(f"{match[2] or 1}{match[3]}")):
        return Rate(int(match[1]), to_seconds(period, f"The period of {what}"))
    raise InvalidOption(
        f"{what} must be a number of starts per s, m, h, d or w, "
        f'such as "100/m" or "5/10s", not {shown(value)}.'
    )


def _aliases(value: object, what: str) -> tuple[str, ...]:
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list | tuple | set | frozenset):
        raise InvalidOption(f"{what} must be a list of former names, not {shown(value)}.")
    return tuple(clean_name(name, "an alias") for name in names)


def _key_until(value: object, what: str) -> float | str:
    if not isinstance(value, str):
        return to_seconds(value, what)
    if (word := value.strip().lower()) not in (words := ("started", "finished")):
        raise InvalidOption(
            f'{what} must be a duration, "started" or "finished", '
            f"not {shown(value)}.{suggestion(value, words)}"
        )
    return word


def _flag(value: object, what: str) -> bool:
    if not isinstance(value, bool):
        raise InvalidOption(f"{what} must be True or False, not {shown(value)}.")
    return value


def _template(value: object, what: str) -> object:
    if not (callable(value) or (isinstance(value, str) and value)):
        raise InvalidOption(f"{what} must be a format string or a function, not {shown(value)}.")
    return value


_READERS: dict[str, Callable[[Any, str], Any]] = {
    "name": clean_name,
    "aliases": _aliases,
    "queue": clean_name,
    "priority": priority,
    "max_attempts": whole_number,
    "backoff": lambda value, what: value if callable(value) else to_seconds(value, what),
    "retry_on": retry_rules.read_classes,
    "give_up_on": retry_rules.read_classes,
    "timeout": lambda value, what: to_seconds(value, what, least=0.001),
    "key": _template,
    "key_until": _key_until,
    "debounce": lambda value, what: to_seconds(value, what, least=0.001),
    "debounce_max": to_seconds,
    "expires": timing_options.expiry,
    "on_dead": lambda value, what: value,  # It has been through `handlers.read_on_dead`.
    "atomic": _flag,
    "keep_logs": _flag,
    "max_running": whole_number,
    "rate": rate,
    "limit_by": _template,
    "ordered_by": _template,
    "fair_by": _template,
}
_MAY_BE_NONE = {
    "debounce",
    "debounce_max",
    "expires",
    "on_dead",
    "ordered_by",
    "fair_by",
    "retry_on",
    "timeout",
    "key",
    "max_running",
    "rate",
    "limit_by",
}
