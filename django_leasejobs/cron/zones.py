"""Find a time zone by its name as people type it, or by an object that stands for it."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from difflib import get_close_matches
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from .punctuation import clean_punctuation

_MAX_LENGTH = 100
_HOUR = timedelta(hours=1)

# As `datetime.timezone` and Django name their offsets: UTC+05:30 and +0530.
_OFFSET = re.compile(r"(?:utc|gmt)?_?([+-][0-9]{2}:?[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{6})?)?)")
# GMT+5 is east of Greenwich to most people, and west of it to POSIX, so it only gets advice.
_SHORT_OFFSET = re.compile(r"(?:utc|gmt)?_?([+-])_?([0-9]{1,2})(?::?([0-9]{2}))?")
_SEASONS = [datetime(y, month, 1, tzinfo=UTC) for y in range(2020, 2040) for month in (1, 4, 7, 10)]

# Abbreviations that are not zones. EST and MST are zones, which have no summer time.
_ABBREVIATIONS = {
    abbreviation: places
    for abbreviations, places in {
        "et edt": ("America/New_York", "America/Panama"),
        "ct cst cdt": ("America/Chicago", "Asia/Shanghai"),
        "mt mdt": ("America/Denver", "America/Phoenix"),
        "pt pst pdt": ("America/Los_Angeles", "Asia/Manila"),
        "ast adt": ("America/Halifax", "Asia/Riyadh"),
        "bst": ("Europe/London", "Asia/Dhaka"),
        "ist": ("Asia/Kolkata", "Europe/Dublin", "Asia/Jerusalem"),
        "cest": ("Europe/Berlin", "Europe/Paris"),
        "eest": ("Europe/Athens", "Europe/Helsinki"),
        "aest aedt": ("Australia/Sydney", "Australia/Brisbane"),
        "jst": ("Asia/Tokyo",),
    }.items()
    for abbreviation in abbreviations.split()
}


def get_zone(zone: str | tzinfo) -> tzinfo:
    """Return the zone for a name in any letter case, an offset such as +05:30, or an object.

    `str` of the result is the name to store. Raises ValueError, with the likely fix.
    """
    name = name_of(zone) if isinstance(zone, tzinfo) else zone
    if name is None and isinstance(zone, tzinfo):
        raise ValueError(
            f"The time zone {zone!r:.100} has neither a name nor a fixed offset, so it cannot be "
            "stored. Give its name, such as 'Europe/Berlin'."
        )
    if not isinstance(name, str):
        raise ValueError(
            f"A time zone is a name such as 'Europe/Berlin', not {type(zone).__name__}."
        )
    if len(name) > _MAX_LENGTH:
        raise ValueError(
            f"The time zone has {len(name)} characters, and the limit is {_MAX_LENGTH}. "
            "Use a name such as 'Europe/Berlin'."
        )
    return _find(name)


def name_of(zone: tzinfo) -> str | None:
    """A name that stands for the object. Its `tzname` would not: "CET" may be fixed at +01:00."""
    # pytz calls the key `zone`.
    if key := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(key)
    offset, *others = {day.replace(tzinfo=zone).utcoffset() for day in _SEASONS}
    return None if offset is None or others else str(timezone(offset))


def looks_like_zone(text: str) -> bool:
    """Whether words that stand beside a cron expression are a zone, even a misspelled one."""
    key = _key(text)
    if key in _names() or key in _ABBREVIATIONS or _OFFSET.fullmatch(key):
        return True
    if _SHORT_OFFSET.fullmatch(key):
        return not key.startswith("-")
    area, slash, _ = key.partition("/")
    return bool(slash) and " " not in text and any(n.startswith(f"{area}/") for n in _names())


def _key(name: str) -> str:
    key = "/".join("_".join(part.split()) for part in clean_punctuation(name).lower().split("/"))
    # Some systems have copies of every zone in these two directories.
    return re.sub(r"\A(?:posix|right)/", "", key)


@lru_cache(maxsize=1024)
def _find(name: str) -> tzinfo:
    key = _key(name)
    # Only a listed name reaches ZoneInfo, which treats its argument as a path.
    if key in _names():
        return ZoneInfo(_names()[key])
    if match := _OFFSET.fullmatch(key):
        with suppress(ValueError):
            return _fixed(datetime.strptime(match[1], "%z").utcoffset() or timedelta())
    if places := _ABBREVIATIONS.get(key):
        raise ValueError(
            f"Time zone {name!r} is an abbreviation, which leaves the place or its summer time "
            f"ambiguous. Name the place, such as {_either(places)}."
        )
    raise ValueError(f"Time zone {name!r} is unknown. {_suggest(key)}")


def _fixed(offset: timedelta) -> tzinfo:
    """Prefer a name from the zone database, which workers of 0.1.0 can read too."""
    hours, rest = divmod(offset, _HOUR)
    # The Etc zones count westwards, so their sign is the opposite of an offset's.
    name = _names().get(f"etc/gmt{-hours:+}" if hours else "utc")
    return ZoneInfo(name) if name and not rest else timezone(offset)


@cache
def _names() -> dict[str, str]:
    names = available_timezones()
    with suppress(ZoneInfoNotFoundError):  # The one zone that is never listed.
        names.add(ZoneInfo("posixrules").key)
    return {name.lower(): name for name in sorted(names)}


def _suggest(key: str) -> str:
    names = _names()
    if not names:
        return "This system has no time zone database: install the tzdata package."
    if match := _SHORT_OFFSET.fullmatch(key):
        fix = "An offset does not follow summer time: name the place, such as 'Europe/Berlin'."
        sign, hours, minutes = match[1], int(match[2]), int(match[3] or 0)
        if hours < 24 and minutes < 60:
            offset = timedelta(hours=hours, minutes=minutes)
            fixed = _fixed(offset if sign == "+" else -offset)
            side = "ahead of" if sign == "+" else "behind"
            fix += f" For {hours}:{minutes:02} {side} UTC all year, use {str(fixed)!r}."
        return fix
    city = key.rpartition("/")[2]
    cities = {name.rpartition("/")[2]: name for name in reversed(names)}
    close = (
        [name for name in names if name.rpartition("/")[2] == city]
        or get_close_matches(key, names, n=1, cutoff=0.85)
        or [cities[match] for match in get_close_matches(city, cities, cutoff=0.8)]
    )
    if close:
        return f"Did you mean {_either(tuple(names[name] for name in close[:3]))}?"
    return "Use an IANA name such as 'Europe/Berlin' or 'UTC'."


def _either(names: tuple[str, ...]) -> str:
    return " or ".join(map(repr, names))
