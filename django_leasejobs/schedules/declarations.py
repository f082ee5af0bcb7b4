"""`schedule()`, and the schedules that this process's code declares."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import tzinfo
from typing import Any, Literal

from django.conf import settings

from django_leasejobs import conf
from django_leasejobs.core.handlers import as_handler, spec_of
from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.values.durations import Duration

from . import validation
from .validation import Values

_declared: dict[str, Values] = {}
# Each schedule's own handler, since a later declaration can take that handler's name.
_handlers: dict[str, object] = {}
#: Each returns valid schedules that code declares in another way, such as Celery's beat_schedule.
sources: list[Callable[[], Iterable[Values]]] = []


def schedule(
    name: str,
    handler: object,
    *,
    cron: str | None = None,
    every: Duration | None = None,
    timezone: str | tzinfo | None = None,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    catch_up: Literal["latest", "all", "none"] = "latest",
    overlap: Literal["allow", "skip"] = "allow",
    late_after: Duration | None = None,
) -> None:
    """Declare that a handler or a task runs on a cron expression, or every so many seconds.

    Call it at the top level of a `jobs` module. It makes no query: `migrate` and each worker write
    the row. The time zone defaults to TIME_ZONE, and `late_after` to five minutes.
    """
    label = f"Schedule {name!r:.300}"
    try:
        handler = as_handler(handler)
    except InvalidOption as error:
        raise InvalidOption(f"{label}: {error}") from None
    given = {
        "name": name, "handler": handler, "args": args, "kwargs": kwargs,
        "queue": None, "priority": None, "cron": cron, "every": every, "timezone": timezone,
        "catch_up": catch_up, "overlap": overlap, "late_after": late_after,
    }  # fmt: skip
    # If the settings are not usable yet, the system check finishes the validation later.
    with_settings = settings.configured and not conf.read().problems
    values, problems = validation.clean(given, with_settings=with_settings)
    if problems:
        kind = InvalidArguments if problems.keys() <= {"args", "kwargs"} else InvalidOption
        raise kind(f"{label}: {' '.join(problems.values())}")
    if not timezone:
        values["timezone"] = ""
    # Allow an identical declaration, because reloading a module repeats it.
    if _declared.setdefault(values["name"], copy.deepcopy(values)) != values:
        raise InvalidOption(f"{label} is declared twice, differently. Give each its own name.")
    _handlers[values["name"]] = handler


def declared_names() -> list[str]:
    return sorted({*_declared, *(values["name"] for source in sources for values in source())})


def declared_crons() -> dict[str, str]:
    return {name: values["cron"] for name, values in _declared.items() if values["cron"]}


def validated() -> tuple[dict[str, Values], list[str]]:
    """Return the valid declarations by name, and an error message for each invalid one."""
    valid, messages = {}, []
    for name, given in _declared.items():
        values, problems = validation.clean(given)
        try:
            if name in _handlers:
                spec_of(_handlers[name])
        except InvalidOption as error:
            problems["handler"] = str(error)
        if problems:
            messages.append(f"Schedule {name!r}: {' '.join(problems.values())}")
        else:
            valid[name] = values | {"meta": None}
    for values in (values for source in sources for values in source()):
        if (name := values["name"]) in _declared:
            messages.append(f"Schedule {name!r} is declared twice. Remove the older declaration.")
        else:
            valid[name] = values
    return valid, messages
