"""Time as callers write it, as people read it, and as SQLite stores it."""

from datetime import UTC, datetime, timedelta

Duration = float | timedelta

# Far enough for "never", and near enough that adding it to any date cannot overflow.
LONGEST = 100 * 365 * 86400.0


def to_seconds(value: object, what: str, *, least: float = 0) -> float:
    """Return a duration in seconds, or raise InvalidOption naming `what`."""
    from .exceptions import InvalidOption

    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise InvalidOption(
            f"{what} must be a number of seconds or a timedelta, not {value!r:.60}."
        )
    if not least <= seconds <= LONGEST:
        raise InvalidOption(f"{what} must be between {least:g} seconds and 100 years.")
    return float(seconds)


def describe(seconds: float) -> str:
    """Write a duration for people: "12 ms", "3.5 s", "4 min", "2.5 h", "3 d"."""
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    for unit, size, below in (("s", 1, 120), ("min", 60, 120), ("h", 3600, 48)):
        if seconds < size * below:
            return f"{round(seconds / size, 1):g} {unit}"
    return f"{round(seconds / 86400, 1):g} d"


def sqlite_instant(value: datetime) -> str:
    """UTC at a fixed width, so that instants compare as text."""
    return value.astimezone(UTC).replace(tzinfo=None).isoformat(" ", "microseconds")
