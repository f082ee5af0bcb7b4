"""Read one field of a cron expression."""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches


@dataclass(frozen=True, eq=False)
class Unit:
    """A field's range of values. `names` stand for `low`, `low + 1` and so on."""

    label: str
    low: int
    high: int
    names: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return self.high - self.low + 1


_MONTHS = "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER"
_WEEKDAYS = "SUNDAY MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY"
MINUTE = Unit("minute", 0, 59)
HOUR = Unit("hour", 0, 23)
DAY = Unit("day of month", 1, 31)
MONTH = Unit("month", 1, 12, tuple(_MONTHS.split()))
WEEKDAY = Unit("day of week", 0, 6, tuple(_WEEKDAYS.split()))
UNITS = (MINUTE, HOUR, DAY, MONTH, WEEKDAY)
BOTH = "+"
"""In front of the day of week, it says that both day fields must match."""

_SPAN = re.compile(r"(?:\*|(?P<first>\w+)(?:-(?P<last>\w+))?)(?:/(?P<step>\d+))?", re.ASCII)
_NUMBER = re.compile(r"[0-9]+")


@dataclass(frozen=True)
class Field:
    """A field's clean text, its plain values, and its rules such as `L` or `1#2`."""

    text: str
    values: tuple[int, ...]
    rules: tuple[str, ...]

    @property
    def wildcard(self) -> bool:
        # Cron looks at the first character alone, so `*/2` counts and `0-23` does not.
        return self.text.startswith("*")

    @property
    def narrows(self) -> bool:
        """Whether a day must match this day field as well as the other, and not just either."""
        return self.text.startswith(("*", BOTH))


def read_field(text: str, unit: Unit) -> Field:
    """Read upper-case `text`, or raise ValueError with the cause and the likely fix."""
    if unit is WEEKDAY and re.match(r"\+[^+?]", text):
        field = read_field(text.removeprefix(BOTH), unit)
        return field if field.wildcard else replace(field, text=BOTH + field.text)
    if text == "?" and unit in (DAY, WEEKDAY):
        text = "*"
    items: list[str] = []
    rules: list[str] = []
    values: set[int] = set()
    for item in text.split(","):
        if not item:
            raise ValueError(f"the {unit.label} has an empty item. Remove the extra comma.")
        # A rule is an item whose day depends on the month.
        rule = _day_rule(item) if unit is DAY else _weekday_rule(item) if unit is WEEKDAY else None
        if rule:
            items.append(rule)
            rules.append(rule)
        else:
            clean, span = _span(item, unit)
            items.append(clean)
            values.update(span)
    return Field(",".join(dict.fromkeys(items)), tuple(sorted(values)), tuple(rules))


def _day_rule(item: str) -> str | None:
    if item in ("L", "LAST"):
        return "L"
    if item == "LW":
        return item
    if match := re.fullmatch(r"L-([0-9]+)", item):
        back = int(match[1])
        if back >= DAY.high:
            raise ValueError(f"{item!r} lies before the start of every month. Use L-1 to L-30.")
        return f"L-{back}" if back else "L"
    if match := re.fullmatch(r"([0-9]+)W|W([0-9]+)", item):
        return f"{_value(match[1] or match[2], DAY)}W"
    return None


def _weekday_rule(item: str) -> str | None:
    if item in ("L", "LAST"):
        raise ValueError(
            "'L' alone is ambiguous as a day of week. "
            "Write SAT for Saturday, or 5L for the last Friday of the month."
        )
    if match := re.fullmatch(r"([A-Z]{3,}|[0-9]+)(?:#?L|#LAST)|L([A-Z]{3,}|[0-9]+)", item):
        return f"{_value(match[1] or match[2], WEEKDAY) % 7}L"
    if "#" not in item:
        return None
    if match := re.fullmatch(r"([A-Z0-9]+)#0*([1-5])", item):
        return f"{_value(match[1], WEEKDAY) % 7}#{match[2]}"
    raise ValueError(
        f"{item!r} needs one day before '#' and 1 to 5 after it. "
        "Write MON#1 for the first Monday of the month, or MON#L for the last."
    )


def _span(item: str, unit: Unit) -> tuple[str, list[int]]:
    """Return the clean form and the values of `*`, `a` or `a-b`, with any `/step`."""
    if re.match(r"[HR]($|[(/])|[0-9]*~", item):
        raise ValueError(
            f"{item!r} asks for a hashed or random {unit.label}, which is not supported. "
            f"Choose one from {unit.low} to {unit.high}."
        )
    if "?" in item:
        raise ValueError("'?' can only stand alone, in one of the day fields. Write * instead.")
    match = _SPAN.fullmatch(item)
    if not match:
        raise ValueError(
            f"{item!r} is not a valid {unit.label}. "
            "Write a value (5), a list (1,5), a range (1-5), a step (*/5) or *."
        )
    step = _step(match["step"], unit)
    first, last, clean = unit.low, unit.high, "*"
    if match["last"]:
        first, last = _ends(match["first"], match["last"], unit)
        clean = f"{first}-{last}"
    elif match["first"]:
        first = _wrap(_value(match["first"], unit), unit)
        last = unit.high if match["step"] else first
        clean = f"{first}-{last}" if step == 1 else str(first)
    if first == last:
        return str(first), [first]
    if last < first:
        if unit is DAY and step > 1:
            raise ValueError(
                f"{item!r} steps over the end of the month, whose length varies. List the days."
            )
        last += unit.size
    values = [_wrap(value, unit) for value in range(first, last + 1, step)]
    return (f"{clean}/{step}" if step > 1 else clean), values


def _ends(first_text: str, last_text: str, unit: Unit) -> tuple[int, int]:
    first, last = _value(first_text, unit), _value(last_text, unit)
    if unit is not WEEKDAY:
        return first, last
    # Sunday is 0 where a range starts and 7 where it ends; only `0-7` spans the week.
    if first == 7:
        return 0, last % 7
    return first, (7 if first and not last else last)


def _wrap(value: int, unit: Unit) -> int:
    return (value - unit.low) % unit.size + unit.low


def _step(text: str | None, unit: Unit) -> int:
    step = int(text or 1)
    if step == 0:
        raise ValueError(f"the {unit.label} has a step of 0. Use a step of 1 or more.")
    if step > unit.size:
        raise ValueError(
            f"a step of {step} does not fit the {unit.label}, which starts again after "
            f"{unit.high}. Use `every` for an interval of that length."
        )
    return step


def _value(text: str, unit: Unit) -> int:
    high = 7 if unit is WEEKDAY else unit.high
    allowed = f"{unit.low} to {high}"
    if _NUMBER.fullmatch(text):
        if unit.low <= int(text) <= high:
            return int(text)
        hint = " Midnight is 0." if unit is HOUR and int(text) == 24 else ""
        raise ValueError(f"{unit.label} {int(text)} is out of range. Use {allowed}.{hint}")
    found = [number for number, name in enumerate(unit.names, unit.low) if name.startswith(text)]
    if len(found) == 1 and len(text) > 1:
        return found[0]
    for other in (MONTH, WEEKDAY):
        if other is not unit and len(text) > 2 and any(n.startswith(text) for n in other.names):
            raise ValueError(
                f"{text!r} is a {other.label}, but stands in the place of the {unit.label}. "
                "The order is minute, hour, day of month, month, day of week."
            )
    if unit.names:
        allowed += f", or {unit.names[0][:3]} to {unit.names[-1][:3]}"
    close = get_close_matches(text, [*unit.names, *(name[:3] for name in unit.names)], n=1)
    guess = f" Did you mean {close[0]}?" if close else ""
    raise ValueError(f"{text!r} is not a valid {unit.label}. Use {allowed}.{guess}")
