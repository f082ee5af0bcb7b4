"""Check-ins for the schedules in SENTRY_CHECK_INS. The attempts of a job share one check-in."""

import hashlib
import math
import re
from contextlib import suppress
from datetime import timezone
from typing import Any

from django.db import Error
from sentry_sdk.crons import capture_checkin

from django_leasejobs import conf
from django_leasejobs.core import meta
from django_leasejobs.core.options import Options
from django_leasejobs.cron import get_zone, parsing
from django_leasejobs.cron.fields import BOTH
from django_leasejobs.models import Schedule
from django_leasejobs.schedules.timing import Timing
from django_leasejobs.store.claim import Claim

_LONGEST_SLUG = 50
_LONGEST_MINUTES = 28 * 24 * 60


def started(claim: Claim, options: Options) -> None:
    if name := _watched_schedule(claim):
        config = _monitor_config(name, options)
        capture_checkin(_slug(name), _check_in_id(claim), "in_progress", monitor_config=config)


def ended(claim: Claim, status: str) -> None:
    if name := _watched_schedule(claim):
        capture_checkin(_slug(name), _check_in_id(claim), status)


def _watched_schedule(claim: Claim) -> str | None:
    if not (wanted := conf.config().sentry_check_ins):
        return None
    name = meta.read(claim.meta).get("schedule")
    return name if wanted is True or name in wanted else None


def _check_in_id(claim: Claim) -> str:
    return _digest(f"{claim.id} {round(claim.enqueued_at * 1e6)}")[:32]


def _slug(name: str) -> str:
    """A name that loses more than its dots gets a hash, so that it keeps a monitor of its own."""
    slug = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-_")
    if slug == name.replace(".", "-") and len(slug) <= _LONGEST_SLUG and not slug.isdigit():
        return slug
    return f"{slug[9 - _LONGEST_SLUG :]}-{_digest(name)[:8]}".lstrip("-_")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _monitor_config(name: str, options: Options) -> dict[str, Any] | None:
    """What Sentry needs to create the monitor, or None if it could not follow the timing."""
    with suppress(Error, ValueError, Schedule.DoesNotExist):
        row = Schedule.objects.only("cron", "every", "timezone", "late_after").get(name=name)
        if config := _timing_config(Timing.of(row)):
            config["checkin_margin"] = _minutes(row.late_after)
            return config | {"max_runtime": _minutes(options.timeout or math.inf)}
    return None


def _timing_config(timing: Timing) -> dict[str, Any] | None:
    if timing.every is not None:
        minutes, rest = divmod(timing.every, 60)
        interval = {"type": "interval", "value": int(minutes), "unit": "minute"}
        return None if rest else {"schedule": interval}
    expression, zone = parsing.parse(timing.cron), get_zone(timing.timezone)
    has_offset = isinstance(zone, timezone) and zone.utcoffset(None)
    if has_offset or BOTH in expression.text or any(field.rules for field in expression):
        return None
    return {"schedule": {"type": "crontab", "value": expression.text}, "timezone": str(zone)}


def _minutes(seconds: float) -> int:
    return max(1, math.ceil(min(seconds / 60, _LONGEST_MINUTES)))
