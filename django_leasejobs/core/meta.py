"""A job's `meta` column, which says where the job came from. This module adds its entries."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from typing import Any, TypedDict, Unpack, cast

from django_leasejobs.values import payloads

from .options import Options


class Meta(TypedDict, total=False):
    # The W3C trace context of the code that enqueued the job.
    trace: dict[str, str]
    # What each middleware or context variable captured, by its dotted path, and the job's scope.
    captured: dict[str, Any]
    scope: str
    # For a schedule's job: the schedule's name, the occurrence in ISO format, and its time zone.
    schedule: str
    occurrence: str
    zone: str
    # Seconds ahead of UTC, for a zone that has no name. Workers of 0.1.0 read only `zone`: UTC.
    offset: float
    # For a schedule: the seconds in which each of its jobs must start.
    expires: float
    # For a batch's callback: the batch's id, and its counts when the callback was enqueued.
    batch: int
    counts: dict[str, int]
    # For a task: the time that it asked for. A retry changes the job's own `run_at`.
    run_after: datetime
    # For a Celery task: the rest of its message (`celery.messages`), and this call's time limit.
    celery: dict[str, Any]
    timeout: float


def read(stored: str | None) -> Meta:
    return cast(Meta, payloads.decode(stored) if stored else {})


def add(stored: str | None, **entries: Unpack[Meta]) -> str:
    """Return the text to store, with `entries` added to those that `stored` has."""
    return payloads.encode(read(stored) | entries)


@lru_cache(maxsize=8)  # Jobs that are enqueued together have the same text.
def scope_of(stored: str) -> str | None:
    return read(stored).get("scope") if has_captured(stored) else None


def has_captured(stored: str) -> bool:
    return '"captured":' in stored


def options_for(stored: str | None, options: Options) -> Options:
    """A handler's options as they apply to one job, which may have its own timeout."""
    if stored and '"timeout":' in stored:
        with suppress(ValueError, KeyError):
            return replace(options, timeout=read(stored)["timeout"])
    return options


def captured_in(origin: object) -> dict[str, Any]:
    """What was captured, given a row's `meta`, which is still text if it could not be decoded."""
    captured = origin.get("captured") if isinstance(origin, dict) else None
    return captured if isinstance(captured, dict) else {}
