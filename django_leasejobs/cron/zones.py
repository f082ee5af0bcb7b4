"""Find a time zone by its name as people type it."""

import re
from datetime import UTC, tzinfo
from difflib import get_close_matches
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

from .punctuation import clean_punctuation

_MAX_LENGTH = 100

# These files of the zone database are not places. `localtime` differs between machines.
_NOT_ZONES = {"localtime", "posixrules", "Factory"}

# EST and MST are in the zone database, but lack the summer time that most people expect.
_ABBREVIATIONS = {
    abbreviation: places
    for abbreviations, places in {
        "et est edt": ("America/New_York", "America/Panama"),
        "ct cst cdt": ("America/Chicago", "Asia/Shanghai"),
        "mt mst mdt": ("America/Denver", "America/Phoenix"),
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


def get_zone(name: str | tzinfo) -> ZoneInfo:
    """Return the zone with this IANA name, in any letter case; its `key` is the clean name.

    A `ZoneInfo` or `datetime.UTC` stands for its name. Anything else raises ValueError,
    with the likely fix.
    """
    key = "UTC" if name is UTC else name.key if isinstance(name, ZoneInfo) else name
    if not isinstance(key, str):
        raise ValueError(
            f"A time zone is a name such as 'Europe/Berlin', not {type(name).__name__}."
        )
    if len(key) > _MAX_LENGTH:
        raise ValueError(
            f"The time zone has {len(key)} characters, and the limit is {_MAX_LENGTH}. "
            "Use a name such as 'Europe/Berlin'."
        )
    return _find(key)


@lru_cache(maxsize=1024)
def _find(name: str) -> ZoneInfo:
    key = "/".join("_".join(part.split()) for part in clean_punctuation(name).lower().split("/"))
    if places := _ABBREVIATIONS.get(key):
        raise ValueError(
            f"Time zone {name!r} is an abbreviation, which leaves the place or its summer time "
            f"ambiguous. Name the place, such as {_either(places)}."
        )
    # Only a listed name reaches ZoneInfo, which treats its argument as a path.
    if key not in _names():
        raise ValueError(f"Time zone {name!r} is unknown. {_suggest(key)}")
    return ZoneInfo(_names()[key])


@cache
def _names() -> dict[str, str]:
    return {name.lower(): name for name in sorted(available_timezones() - _NOT_ZONES)}


def _suggest(key: str) -> str:
    names = _names()
    if not names:
        return "This system has no time zone database: install the tzdata package."
    if match := re.fullmatch(r"(?:utc|gmt)?_?([+-])_?([0-9]{1,2})(?::?([0-9]{2}))?", key):
        fix = "An offset does not follow summer time: name the place, such as 'Europe/Berlin'."
        # The Etc zones count westwards, so their sign is the opposite of an offset's.
        fixed = names.get(f"etc/gmt{'-' if match[1] == '+' else '+'}{int(match[2])}")
        if fixed and not int(match[3] or 0):
            fix += f" For this offset all year, use {fixed!r}."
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
