"""Parsers for command-line values, for argparse's `type=`."""

import re
from argparse import ArgumentTypeError
from contextlib import suppress
from datetime import datetime, timedelta

from django.utils import timezone

from django_leasejobs.values.durations import LONGEST, parse
from django_leasejobs.values.typed_times import parse_instant

_MAX_ID = 2**63 - 1


def job_id(text: str) -> int | str:
    """A job's id: "12", or "#12" as in the logs. Another word is for `task_ids` to look up."""
    word = text.strip()
    digits = word.removeprefix("#")
    if re.fullmatch(r"[0-9]{1,19}", digits) and int(digits) <= _MAX_ID:
        return int(digits)
    if not (word and word.isprintable()):
        raise ArgumentTypeError(not_an_id(text))
    return word


def not_an_id(text: str) -> str:
    return f"{text!r:.60} is not a job's id, such as 1234, or the id of a stored Celery task."


def job_ids(text: str) -> list[int | str]:
    """One id, or several separated by commas."""
    return [job_id(word) for word in text.replace(",", " ").split() or [text]]


def seconds(text: str) -> float:
    if (found := parse(text)) is None or found > LONGEST:
        raise ArgumentTypeError(f"{text!r:.60} is not a duration, such as 90, 10m, 2h or 1d.")
    return found


def signed_seconds(text: str) -> float:
    if (found := parse(text.strip().removeprefix("-"))) is None:
        raise ArgumentTypeError(f"{text!r} is not a time such as 30, 30s or 5m.")
    return -found if "-" in text else found


def megabytes(text: str) -> int:
    number = text.strip().lower().removesuffix("b").removesuffix("i")
    try:
        return round(float(number.rstrip("mg")) * (1024 if number.endswith("g") else 1))
    except (ValueError, OverflowError):
        raise ArgumentTypeError(f"{text!r} is not a size such as 512, 512MB or 2GB.") from None


def moment(text: str) -> datetime | timedelta:
    """A date and time (in TIME_ZONE unless it has an offset), or a duration such as "2h ago"."""
    words = text.strip()
    # A bare number could be seconds, a year or a date.
    if not words.isdecimal():
        with suppress(ArgumentTypeError):
            return timedelta(seconds=seconds(words.lower().removesuffix("ago")))
        if instant := parse_instant(words, [timezone.get_current_timezone()]):
            return instant
    raise ArgumentTypeError(
        f"{text!r:.60} is not a time, such as 2h (ago), 2027-01-31 or '2027-01-31 14:00'."
    )
