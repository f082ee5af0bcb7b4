"""Recognise `0 8 1-7 * mon`, which is the first Monday in Celery and eleven days a month here."""

from .fields import DAY, WEEKDAY, Field

_WEEKS = {str(n): set(range(7 * n - 6, min(7 * n, DAY.high) + 1)) for n in range(1, 6)}
_LAST_WEEK_RULES = {"L", *(f"L-{back}" for back in range(1, 7))}


def both_days_warning(
    minute: Field, hour: Field, day: Field, month: Field, weekday: Field
) -> str | None:
    """A warning if the two day fields were probably meant to match together.

    Single dates beside a weekday, as in `1,15 * fri`, are cron's ordinary way to say "or".
    """
    dates = set(day.values)
    is_range = any({date + 1, date + 2} <= dates for date in dates)
    if day.narrows or weekday.narrows or not (is_range or set(day.rules) >= _LAST_WEEK_RULES):
        return None
    text = (
        f"It runs on days {day.text} of the month and also on every {_names(weekday)}, "
        "because either day field is enough."
    )
    if days := _matching_both(day, weekday):
        new_day, new_weekday = days
        meant = f"{minute.text} {hour.text} {new_day} {month.text} {new_weekday}"
        return f"{text} For only the days that match both, write {meant!r}."
    return (
        f"{text} For one weekday in the month, write * and a form such as mon#1 or fri#L. "
        "For only the days that match both, put + in front of the day of week."
    )


def _matching_both(day: Field, weekday: Field) -> tuple[str, str] | None:
    """The two day fields that select the days that match both of these, if there are any."""
    dates = set(day.values)
    if len(weekday.values) == WEEKDAY.size:
        return day.text, "*"
    if len(dates) == DAY.size:
        return "*", _names(weekday)
    if weekday.rules:
        return None
    weeks = [number for number, week in _WEEKS.items() if week <= dates]
    if day.rules:
        weeks = ["L"] if not dates and set(day.rules) == _LAST_WEEK_RULES else []
    elif dates in [set(range(first, DAY.high + 1)) for first in (23, 24, 25)]:
        weeks = ["L"]  # No range of dates is every month's last week, but these stand for it.
    elif dates != {date for number in weeks for date in _WEEKS[number]}:
        return None
    items = [f"{_name(value)}#{number}" for number in weeks for value in weekday.values]
    return ("*", ",".join(items)) if items else None


def _name(value: int) -> str:
    return WEEKDAY.names[value][:3].lower()


def _names(weekday: Field) -> str:
    return ",".join([*map(_name, weekday.values), *weekday.rules])
