"""The entries of `beat_schedule`, which `add_periodic_task` also fills, as declared schedules."""

import hashlib
from collections.abc import Mapping
from typing import NamedTuple

from celery import Celery
from celery.beat import BeatLazyFunc

from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.schedules.validation import Values
from django_leasejobs.values.text import LONGEST_NAME, suggestion

from .app_entries import entries_of
from .translate import Entry, to_values

_KEYS = ("task", "schedule", "args", "kwargs", "options", "relative")


class Declared(NamedTuple):
    schedules: list[Values]
    #: Why each of the other entries cannot be kept, by its name.
    refused: dict[str, str]


def read(app: Celery) -> Declared:
    kept: dict[str, Values] = {}
    refused = {}
    for name, given in entries_of(app).items():
        try:
            values = to_values(app, _entry(name, given), in_code=True)
            if kept.setdefault(values["name"], values) is not values:
                raise InvalidOption("Another entry's name differs from its own only in spaces.")
        except InvalidOption as error:
            refused[str(name)] = str(error)
    return Declared(list(kept.values()), refused)


def _entry(name: object, given: object) -> Entry:
    if not isinstance(given, Mapping) or not {"task", "schedule"} <= given.keys():
        raise InvalidOption("It must be a dict with a task and a schedule.")
    if unknown := [key for key in given if key not in _KEYS]:
        raise InvalidOption(f"An entry has no {unknown[0]!r}.{suggestion(unknown[0], _KEYS)}")
    args, kwargs = given.get("args") or (), given.get("kwargs") or {}
    options = given.get("options") or {}
    if not isinstance(args, list | tuple) or not all(
        isinstance(part, Mapping) for part in (kwargs, options)
    ):
        raise InvalidOption("Its args must be a list or a tuple, and its kwargs and options dicts.")
    is_lazy = any(isinstance(value, BeatLazyFunc) for value in (*args, *kwargs.values()))
    return Entry(
        schedule_name(str(name)),
        given["task"],
        given["schedule"],
        list(args),
        dict(kwargs),
        dict(options),
        key=str(name),
        is_lazy=is_lazy,
    )


def schedule_name(name: str) -> str:
    """Shorten a name that is too long. Celery names an unnamed entry after its whole call."""
    if len(encoded := name.encode(errors="replace")) <= LONGEST_NAME:
        return name
    start = encoded[: LONGEST_NAME - 20].decode(errors="ignore")
    return f"{start}… {hashlib.sha256(encoded).hexdigest()[:12]}"
