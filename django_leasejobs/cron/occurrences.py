"""Find the times at which a cron expression is due in a time zone.

The search goes through the matching naive local times, and converts each to UTC. Only that
conversion knows about clock changes.
"""

from bisect import bisect_left, bisect_right
from calendar import monthrange
from collections.abc import Iterator
from contextlib import suppress
from datetime import MAXYEAR, MINYEAR, UTC, datetime, timedelta, tzinfo

from .days import select_days
from .parsing import Expression, parse
from .zones import get_zone, name_of

# The rarest date, 29 February on a given weekday, comes at least every 40 years.
_SEARCH_YEARS = 50


def next_occurrence(cron: str, zone: str | tzinfo, after: datetime) -> datetime:
    """Return the first occurrence strictly after the aware datetime `after`, in UTC.

    Raises ValueError for a bad expression, zone or datetime, and when there is none.
    """
    return _search(parse(cron), _read_zone(zone), after, forward=True)


def previous_occurrence(cron: str, zone: str | tzinfo, at: datetime) -> datetime:
    """Return the latest occurrence at or before `at`, in UTC. Raises as `next_occurrence`."""
    return _search(parse(cron), _read_zone(zone), at, forward=False)


def _read_zone(zone: str | tzinfo) -> tzinfo:
    # Nothing is stored here, so an object needs no name.
    return zone if isinstance(zone, tzinfo) and name_of(zone) is None else get_zone(zone)


def _search(expression: Expression, zone: tzinfo, moment: datetime, *, forward: bool) -> datetime:
    if not isinstance(moment, datetime) or moment.utcoffset() is None:
        raise ValueError(f"{moment!r} is not an aware datetime. Pass a datetime with a tzinfo.")
    nearest = min if forward else max
    real_time = expression.follows_real_time
    found: list[datetime] = []
    with suppress(OverflowError):  # The search ran off the end of the calendar.
        utc = moment.astimezone(UTC)
        for start in _starts(utc, zone, forward, real_time):
            for wall in _wall_times(expression, start, forward):
                instants = _instants(wall, zone, real_time)
                if ahead := [instant for instant in instants if (instant > utc) == forward]:
                    found += ahead
                    break
    if found:
        return nearest(found)
    raise ValueError(
        f"Cron expression {expression.text!r} has no occurrence in {zone} in the "
        f"{_SEARCH_YEARS} years {'after' if forward else 'before'} {moment.isoformat()}. "
        "If clocks there skip that time, choose another hour."
    )


def _starts(utc: datetime, zone: tzinfo, forward: bool, real_time: bool) -> list[datetime]:
    """The local times to search from: now, and the other pass if this hour is repeated."""
    local = utc.astimezone(zone)
    old, new = _offsets(local)
    second = utc.replace(microsecond=0)
    starts = [local + timedelta(minutes=1) if forward else local]
    if old > new and forward and real_time and not local.fold:
        starts.append(_clock_change(second, old - new, zone) + new)
    if old > new and not forward and local.fold:
        starts.append(_clock_change(second - (old - new), old - new, zone) + old)
    return starts


def _wall_times(expression: Expression, start: datetime, forward: bool) -> Iterator[datetime]:
    """Yield matching wall times from the minute of `start`, inclusive, in either direction."""

    def onward(values: tuple[int, ...], *prefix: int) -> tuple[int, ...]:
        # Only the year, month, day and hour in which the search starts need to skip values.
        if prefix == origin[: len(prefix)]:
            edge = origin[len(prefix)]
            if forward:
                return values[bisect_left(values, edge) :]
            values = values[: bisect_right(values, edge)]
        return values if forward else values[::-1]

    origin = (start.year, start.month, start.day, start.hour, start.minute)
    if forward:
        years = range(start.year, min(start.year + _SEARCH_YEARS, MAXYEAR) + 1)
    else:
        years = range(start.year, max(start.year - _SEARCH_YEARS, MINYEAR) - 1, -1)
    for year in years:
        for month in onward(expression.month.values, year):
            days = select_days(expression.day, expression.weekday, monthrange(year, month))
            for day in onward(days, year, month):
                for hour in onward(expression.hour.values, year, month, day):
                    for minute in onward(expression.minute.values, year, month, day, hour):
                        yield datetime(year, month, day, hour, minute)  # noqa: DTZ001


def _instants(wall: datetime, zone: tzinfo, follows_real_time: bool) -> list[datetime]:
    """Return the instants at which a matching wall time fires, by cron's rule."""
    old, new = _offsets(wall.replace(tzinfo=zone))
    as_utc = wall.replace(tzinfo=UTC)
    if old < new:
        return [] if follows_real_time else [_clock_change(as_utc - new, new - old, zone)]
    if old > new and follows_real_time:
        return [as_utc - old, as_utc - new]
    return [as_utc - old]


def _offsets(local: datetime) -> tuple[timedelta, timedelta]:
    """Return the offsets before and after a clock change that skips or repeats `local`."""
    old, new = local.replace(fold=0).utcoffset(), local.replace(fold=1).utcoffset()
    return old or timedelta(), new or timedelta()


def _clock_change(before: datetime, span: timedelta, zone: tzinfo) -> datetime:
    """Find the clock change within `span` after `before`; zoneinfo does not list them."""
    old = before.astimezone(zone).utcoffset()

    def changed(seconds: int) -> bool:
        return (before + timedelta(seconds=seconds)).astimezone(zone).utcoffset() != old

    seconds = bisect_left(range(int(span.total_seconds())), True, key=changed)
    return before + timedelta(seconds=seconds)
