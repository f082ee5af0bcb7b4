"""settings.LEASEJOBS, validated and with defaults."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.db import router
from django.dispatch import receiver

from .exceptions import InvalidOption
from .values.durations import to_seconds
from .values.text import clean_name, clean_schedule_name, shown, suggestion

SHORTEST_LEASE = 1.0
DEFAULT_MAX_AGE = 300.0
OTHER_QUEUES = "*"

_Limits = Mapping[str, float | None]
_Reader = Callable[[Any, str], Any]


@dataclass(frozen=True)
class Config:
    database: str | None = None
    lease: float = 30.0
    keep: float | None = 7 * 86400.0
    poll: float = 1.0
    listen: bool | None = None
    max_payload: int = 1024 * 1024
    imports: tuple[str, ...] = ()
    exclude_apps: tuple[str, ...] = ()
    middleware: tuple[str, ...] = ()
    context_vars: tuple[str, ...] = ()
    token: str | None = None
    celery_app: str | None = None
    celery_beat: bool = True
    # The names of schedules, or True for all.
    sentry_check_ins: bool | tuple[str, ...] = False
    # Health thresholds by queue. OTHER_QUEUES covers unlisted queues. None means no limit.
    max_age: _Limits = field(default_factory=lambda: {OTHER_QUEUES: DEFAULT_MAX_AGE})
    max_depth: _Limits = field(default_factory=lambda: {OTHER_QUEUES: None})
    max_dead_per_hour: _Limits = field(default_factory=lambda: {OTHER_QUEUES: None})


class Checked(NamedTuple):
    """The valid settings, and an error message for each invalid one."""

    config: Config
    problems: list[str]


def _optional(read: _Reader) -> _Reader:
    return lambda value, what: None if value is None else read(value, what)


def _count(value: object, what: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < 0:
        raise InvalidOption(f"{what} must be a whole number from 0, not {shown(value)}.")
    return value


def _flag_or_none(value: object, what: str) -> bool | None:
    if not isinstance(value, bool | None):
        raise InvalidOption(f"{what} must be True, False or None, not {shown(value)}.")
    return value


def _flag(value: object, what: str) -> bool:
    if not isinstance(value, bool):
        raise InvalidOption(f"{what} must be True or False, not {shown(value)}.")
    return value


def _by_queue(read: _Reader, default: float | None) -> _Reader:
    def read_each(value: object, what: str) -> dict[str, float | None]:
        if not isinstance(value, Mapping):
            return {OTHER_QUEUES: _optional(read)(value, what)}
        return {OTHER_QUEUES: default} | {
            clean_name(queue, f"A queue in {what}"): _optional(read)(limit, f"{what}[{queue!r}]")
            for queue, limit in value.items()
        }

    return read_each


def _alias(value: object, what: str) -> str:
    if not isinstance(value, str) or value not in settings.DATABASES:
        hint = suggestion(value, settings.DATABASES)
        raise InvalidOption(f"{what} is {shown(value)}, which is not in DATABASES.{hint}")
    return value


def _modules(value: object, what: str) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or not all(isinstance(name, str) for name in value):
        raise InvalidOption(f"{what} must be a list of dotted module names, not {shown(value)}.")
    return tuple(name.strip() for name in value)


def _path(value: object, what: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InvalidOption(f"{what} must be a dotted path, not {shown(value)}.")
    return value.strip()


def _paths(value: object, what: str) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or not all(isinstance(path, str) for path in value):
        raise InvalidOption(f"{what} must be a list of dotted paths, not {shown(value)}.")
    return tuple(dict.fromkeys(path.strip() for path in value))


def _schedules(value: object, what: str) -> bool | tuple[str, ...]:
    if isinstance(value, bool):
        return value
    if not isinstance(value, list | tuple | set | frozenset):
        raise InvalidOption(f"{what} must be True or a list of schedule names, not {shown(value)}.")
    return tuple(clean_schedule_name(name, f"A schedule in {what}") for name in value)


def _token(value: object, what: str) -> str | None:
    if not isinstance(value, str):
        raise InvalidOption(f"{what} must be a string, not a {type(value).__name__}.")
    return value.strip() or None


def _payload_size(value: object, what: str) -> int:
    if not 1024 <= (size := _count(value, what)) <= 256 * 1024 * 1024:
        raise InvalidOption(f"{what} is in bytes, and must be between 1 KiB and 256 MiB.")
    return size


_READERS: dict[str, _Reader] = {
    "DATABASE": _optional(_alias),
    "LEASE": lambda value, what: to_seconds(value, what, least=SHORTEST_LEASE),
    "KEEP": _optional(to_seconds),
    "POLL": lambda value, what: to_seconds(value, what, least=0.01),
    "LISTEN": _flag_or_none,
    "MAX_PAYLOAD": _payload_size,
    "IMPORTS": _modules,
    "EXCLUDE_APPS": _modules,
    "MIDDLEWARE": _paths,
    "CONTEXT_VARS": _paths,
    "TOKEN": _optional(_token),
    "CELERY_APP": _optional(_path),
    "CELERY_BEAT": _flag,
    "SENTRY_CHECK_INS": _schedules,
    "MAX_AGE": _by_queue(to_seconds, DEFAULT_MAX_AGE),
    "MAX_DEPTH": _by_queue(_count, None),
    "MAX_DEAD_PER_HOUR": _by_queue(_count, None),
}


def read() -> Checked:
    """Check the settings without raising. An invalid one has its default."""
    given = getattr(settings, "LEASEJOBS", {})
    if not isinstance(given, Mapping):
        return Checked(Config(), [f"LEASEJOBS must be a dict, not a {type(given).__name__}."])
    values, problems = {}, []
    for key, value in given.items():
        if key not in _READERS:
            problems.append(f"LEASEJOBS has no setting {key!r}.{suggestion(key, _READERS)}")
            continue
        try:
            values[key.lower()] = _READERS[key](value, f"LEASEJOBS[{key!r}]")
        except InvalidOption as error:
            problems.append(str(error))
    return Checked(Config(**values), problems)


@cache
def config() -> Config:
    valid, problems = read()
    if problems:
        raise ImproperlyConfigured(" ".join(problems))
    return valid


@cache
def alias() -> str:
    """The database alias for every read and write of jobs."""
    # Not config(), which raises: models need the alias before the checks report bad settings.
    return read().config.database or router.db_for_write(apps.get_model("django_leasejobs", "Job"))


@receiver(setting_changed)
def _clear_caches(setting: str, **kwargs: object) -> None:
    if setting in {"LEASEJOBS", "DATABASE_ROUTERS"}:
        config.cache_clear()
        alias.cache_clear()
