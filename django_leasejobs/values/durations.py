"""Validate, parse and format durations and datetimes."""

import re
from datetime import UTC, datetime, timedelta

from django.utils import timezone

from .errors import InvalidOption
from .text import shown

Duration = float | timedelta

# Long enough to mean "never", and short enough to add to a date without overflow.
LONGEST = 100 * 365 * 86400.0

_UNITS = {
    "ms": 0.001,
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "week", "weeks"), 7 * 86400),
}
_PART = r"(\d+(?:\.\d+)?|\.\d+)\s*([a-z]*)"


def to_seconds(value: object, what: str, *, least: float = 0) -> float:
    """Return a duration in seconds, or raise InvalidOption naming `what`."""
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise InvalidOption(
            f"{what} must be a number of seconds or a timedelta, not {shown(value)}."
        )
    if not least <= seconds <= LONGEST:
        raise InvalidOption(f"{what} must be between {least:g} seconds and 100 years.")
    return float(seconds)


def parse(text: str) -> float | None:
    """The seconds in a typed duration such as "90", "15m" or "1h 30m", or None if it is unclear."""
    parts = re.findall(_PART, text := text.lower()) if len(text) < 100 else []
    units = [unit for _, unit in parts]
    unclear = not parts or re.sub(_PART, "", text).strip() or ("" in units and len(units) > 1)
    if unclear or not set(units) <= set(_UNITS):
        return None
    return sum(float(number) * _UNITS[unit] for number, unit in parts)


def describe(seconds: float) -> str:
    """Write a duration for people: "12 ms", "3.5 s", "4 min", "2.5 h", "3 d"."""
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    for unit, size, below in (("s", 1, 120), ("min", 60, 120), ("h", 3600, 48)):
        if seconds < size * below:
            return f"{round(seconds / size, 1):g} {unit}"
    return f"{round(seconds / 86400, 1):g} d"


def describe_between(earlier: datetime, later: datetime) -> str:
    """Describe the time between two instants. It is never negative, even if two clocks differ."""
    return describe(max((later - earlier).total_seconds(), 0.0))


def exactly(seconds: float) -> str:
    """Write a duration that someone chose, without rounding: "90 s", "2.5 h", "2 h 15 min"."""
    if seconds < 1:
        return f"{round(seconds * 1000, 3):g} ms"
    if parse(short := describe(seconds)) == seconds:
        return short
    parts = []
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        count, seconds = divmod(seconds, size)
        if count:
            parts.append(f"{count:.0f} {unit}")
    if seconds:
        parts.append(f"{round(seconds, 6):g} s")
    return " ".join(parts)


def format_instant(instant: datetime) -> str:
    """Format a datetime for people, in the current time zone."""
    return f"{instant.astimezone(timezone.get_current_timezone()):%Y-%m-%d %H:%M:%S %Z}"


def sqlite_instant(value: datetime) -> str:
    """Format in UTC at a fixed width, so that SQLite can compare datetimes as text."""
    return value.astimezone(UTC).replace(tzinfo=None).isoformat(" ", "microseconds")
