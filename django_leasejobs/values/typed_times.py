"""Read a date and time as people type it, or as our own pages and commands show it."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, time, timezone, tzinfo

from django.utils.dateparse import parse_date, parse_datetime

_ZONE_NAME = re.compile(r"(?P<time>.*\d) ?(?P<zone>[A-Z]{3,5})")


def parse_instant(text: str, zones: Sequence[tzinfo], of_day: time = time.min) -> datetime | None:
    """Return None if the text is unclear. A date alone means the time `of_day`.

    Without an offset, the time is in the first of `zones`. An abbreviation such as CET must be UTC,
    or what one of `zones` is called at that time, because many abbreviations name several zones.
    """
    text = re.sub(r"(?:UTC|GMT)(?=[+-]\d\d:?\d\d$)", "", " ".join(text.upper().split()))
    named = _ZONE_NAME.fullmatch(text)
    text = named["time"] if named else text
    try:
        day = parse_date(text) if re.fullmatch(r"[\d-]+", text) else None
        found = datetime.combine(day, of_day) if day else parse_datetime(text)
    except ValueError:
        return None
    if found is None or not 1970 <= found.year < 9999:
        return None
    if found.tzinfo:
        return None if named else found
    return _in_zone_named(named["zone"], found, zones) if named else found.replace(tzinfo=zones[0])


def _in_zone_named(name: str, naive: datetime, zones: Sequence[tzinfo]) -> datetime | None:
    if name in ("UTC", "GMT"):
        return naive.replace(tzinfo=UTC)
    for zone in zones:
        for fold in (0, 1):  # When summer time ends, the name says which of two hours is meant.
            local = naive.replace(tzinfo=zone, fold=fold)
            if (local.tzname() or "").upper() == name and (offset := local.utcoffset()) is not None:
                # A fixed offset, since times in one zone compare without regard to `fold`.
                return naive.replace(tzinfo=timezone(offset))
    return None
