"""The handlers of the jobs in the dumps. Their names and options are part of what is stored."""

import os
import threading
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

from django.conf import settings

from django_leasejobs import GiveUp, Snooze, batch, current_job, job, once, schedule

BERLIN = ZoneInfo("Europe/Berlin")
EVERY_TYPE = {
    "json": [None, True, 0, -(10**30), 1.0, 0.1, 1e300, [], {}],
    "text": "'Zoë' \"🙂\" \\ %s %(x)s\n-- ;",
    "aware": datetime(2026, 1, 2, 3, 4, 5, 678901, UTC),
    "naive": datetime(2026, 1, 2, 3, 4),
    "offset": datetime(2026, 1, 2, tzinfo=timezone(timedelta(hours=5, minutes=30))),
    "second_pass": datetime(2026, 10, 25, 2, 30, tzinfo=BERLIN, fold=1),
    "date": date(2026, 2, 28),
    "time": time(23, 59, 59, 1),
    "timedelta": timedelta(days=-1, seconds=2, microseconds=3),
    "decimal": Decimal("10.50"),
    "uuid": UUID("12345678-1234-5678-1234-567812345678"),
    "looks_tagged": {"$type": "date", "value": [date(2026, 1, 1)]},
}


@job
def echo(*args, **kwargs):
    return [args, kwargs]


@job(backoff=3600)
def charge(*args, **kwargs):
    """Keeps its first idempotency key as the checkpoint, and returns its last."""
    if settings.BROKEN:
        current_job().save_checkpoint(current_job().idempotency_key)
        raise ConnectionError("The bank is down.")
    return current_job().idempotency_key


@job(key="{number}")
def ship(number):
    if settings.BROKEN:
        raise GiveUp("There is no carrier.")
    return number


@job
def wait_for_stock():
    if settings.BROKEN:
        raise Snooze(3600)


@job(backoff=3600)
def crash():
    if settings.BROKEN:
        os._exit(1)


@job(max_running=1, limit_by="{table}")
def copy_rows(table):
    me = current_job()
    if settings.BROKEN:
        me.save_checkpoint({"after": date(2026, 3, 1)})
        me.progress(3, 10)
        threading.Event().wait()
    return me.checkpoint


@job(key="{account}", key_until=timedelta(days=36_000))
def welcome(account): ...


@job(key="{account}", key_until=1)
def nudge(account): ...


@job(key=lambda account: f"account {account}", key_until="started")
def reindex(account): ...


@job(key="{account}", key_until="finished")
def sync(account): ...


@job(rate="2/5000w", limit_by="{account}")
def gift(account): ...


@job(rate="1/s")
async def ping(): ...


@job
def bill(key, keep=None):
    with once(key, keep=keep) as first:
        return first


@job
def report(label):
    counts = current_job().batch
    return [label, counts.total, counts.done, counts.dead, counts.cancelled, counts.duplicates]


@job(backoff=3600)
def fan_out():
    with batch() as opened:
        opened.add(echo.bind("child"))
    if settings.BROKEN:
        raise ConnectionError("It failed after its batch was stored.")
    return opened.duplicate


@job
def tick(*args, **kwargs):
    return current_job().occurrence


schedule("nightly", tick, cron="30 2 * * *", timezone=BERLIN, kwargs={"since": date(2026, 1, 1)})
schedule("pulse", tick, every=2, overlap="skip", late_after=60)
