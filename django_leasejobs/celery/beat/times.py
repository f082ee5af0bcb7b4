"""The times of a Celery schedule, as the `cron`, `every` and `timezone` of ours."""

from collections.abc import Collection
from datetime import timedelta
from itertools import groupby
from typing import Any

from celery import Celery, schedules

from django_leasejobs.cron.fields import BOTH, DAY, HOUR, MINUTE, MONTH, WEEKDAY, Unit
from django_leasejobs.exceptions import InvalidOption

# The subclasses that change nothing but the time zone, which they keep in `tz`.
_ZONE_AWARE = "django_celery_beat.tzcrontab"


def times_of(given: Any, app: Celery) -> dict[str, Any]:
    """Raises InvalidOption if only Celery's beat could work the times out."""
    if isinstance(given, int | float | timedelta):
        return {"every": given, "timezone": app.timezone}
    kind = type(given)
    if kind is schedules.schedule:
        return {"every": given.run_every, "timezone": app.timezone}
    if kind.__module__ == _ZONE_AWARE:
        return {"cron": cron_of(given), "timezone": given.tz}
    if kind is not schedules.crontab:
        raise InvalidOption(
            f"Its schedule has the class {kind.__name__}. Use a crontab or an interval."
        )
    if given.nowfun is not None:
        raise InvalidOption("Its crontab has a nowfun. Use schedule() with a timezone instead.")
    # The crontab's own `tz` is that of whichever app is current.
    return {"cron": cron_of(given), "timezone": vars(given).get("tz") or app.timezone}


def cron_of(crontab: schedules.crontab) -> str:
    """An expression for the values that Celery has read, so its own syntax needs no parser here."""
    day, weekday = _field(crontab.day_of_month, DAY), _field(crontab.day_of_week, WEEKDAY)
    return " ".join(
        [
            _time_field(crontab.minute, MINUTE, crontab._orig_minute),
            _time_field(crontab.hour, HOUR, crontab._orig_hour),
            day,
            _field(crontab.month_of_year, MONTH),
            weekday if "*" in (day, weekday) else BOTH + weekday,
        ]
    )


def _time_field(values: Collection[int], unit: Unit, typed: object) -> str:
    """Keep a step such as `*/15`, which is shorter and decides what happens when clocks change."""
    ordered = sorted(values)
    step = ordered[1] if len(ordered) > 1 else 1
    is_step = step > 1 and ordered == list(range(0, unit.size, step))
    return f"*/{step}" if is_step and str(typed).startswith("*") else _field(values, unit)


def _field(values: Collection[int], unit: Unit) -> str:
    if not values:
        raise InvalidOption(f"Its crontab has no {unit.label}.")
    if len(values) == unit.size:
        return "*"
    numbered = groupby(enumerate(sorted(values)), lambda pair: pair[1] - pair[0])
    runs = [[value for _, value in run] for _, run in numbered]
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
