"""Which days of a month the two day fields select."""

from calendar import monthrange
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache

from croniter import croniter

from .fields import Field

# A month's first weekday and its length, as `monthrange` gives them. Only these decide its days.
Shape = tuple[int, int]

# In these 28 years, every month occurs in each of its possible shapes.
_CYCLE = range(2001, 2029)
_SAMPLES: dict[Shape, datetime] = {
    monthrange(year, month): datetime(year, month, 1, tzinfo=UTC)
    for year in _CYCLE
    for month in range(1, 13)
}


@lru_cache(maxsize=4096)
def select_days(day: Field, weekday: Field, shape: Shape) -> tuple[int, ...]:
    """The matching days. If a field starts with `*` or `+` both must match, and else either."""
    _, length = shape
    by_date = {value for value in day.values if value <= length}
    by_date.update(*(_by_date(rule, shape) for rule in day.rules))
    rules = (f"L{rule[0]}" if rule.endswith("L") else rule for rule in weekday.rules)
    items = (*map(str, weekday.values), *rules)
    by_weekday = {found for item in items for found in _croniter_days("*", item, shape)}
    both = day.narrows or weekday.narrows
    return tuple(sorted(by_date & by_weekday if both else by_date | by_weekday))


def ever_occurs(day: Field, month: Field, weekday: Field) -> bool:
    """Say whether any date in any year fits all three fields."""
    return any(
        select_days(day, weekday, monthrange(year, number))
        for year in _CYCLE
        for number in month.values
    )


def _by_date(rule: str, shape: Shape) -> tuple[int, ...]:
    _, length = shape
    if rule.endswith("W"):
        near = length if rule == "LW" else int(rule[:-1])
        # croniter would move a day that the month lacks to the month's end.
        return _croniter_days(f"{near}W", "*", shape) if near <= length else ()
    day = length - int(rule[2:] or 0)
    return (day,) if day > 0 else ()


@cache
def _croniter_days(day: str, weekday: str, shape: Shape) -> tuple[int, ...]:
    # Ask for one item at a time: croniter refuses some lists, and its versions disagree on how the
    # two day fields combine. There are few items and shapes, so the cache stays small.
    _, length = shape
    start = _SAMPLES[shape]
    end = start + timedelta(days=length)
    dates = croniter(f"0 0 {day} * {weekday}", start - timedelta(minutes=1))
    days = []
    while (date := dates.get_next(datetime)) < end:
        days.append(date.day)
    return tuple(days)
