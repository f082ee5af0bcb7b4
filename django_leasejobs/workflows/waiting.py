"""`sleep` and `wait_for`."""

from collections.abc import Callable, Coroutine
from datetime import datetime
from functools import partial
from typing import Any

from asgiref.sync import sync_to_async

from django_leasejobs.core import options
from django_leasejobs.core.middleware import current_scope
from django_leasejobs.core.running_job import Suspension
from django_leasejobs.exceptions import EventTimeout, InvalidOption
from django_leasejobs.store import steps, waits
from django_leasejobs.store.outcomes import Suspended
from django_leasejobs.store.steps import StepRecord
from django_leasejobs.values import payloads
from django_leasejobs.values.durations import Duration, describe, to_seconds
from django_leasejobs.values.scopes import scoped
from django_leasejobs.values.text import clean_key

from .async_calls import to_await
from .journal import Journal, Pause, blocking_caller, journal_for
from .pausing import at_once, aunless_paused, unless_paused
from .places import Caller, caller, key_after_previous_call


def sleep(duration: Duration | datetime, /, *, name: object = None) -> None:
    """Suspend the job for a time, or until one. `name` tells it from the job's other sleeps."""
    journal = journal_for("sleep")
    by = blocking_caller(journal, "sleep()", "Use `await asleep()`.")
    unless_paused(journal, _sleep(journal, by, duration, name).run())


def asleep(duration: Duration | datetime, /, *, name: object = None) -> Coroutine[Any, Any, None]:
    journal = journal_for("asleep")
    return to_await(journal, "asleep()", _sleep(journal, caller(journal.job), duration, name).arun)


def wait_for(event: str, /, timeout: Duration | datetime | None = None) -> Any:
    """Return the event's data. Until it is sent, suspend the job, or raise EventTimeout."""
    journal = journal_for("wait_for")
    by = blocking_caller(journal, "wait_for()", "Use `await await_for()`.")
    return unless_paused(journal, _wait(journal, by, event, timeout).run())


def await_for(
    event: str, /, timeout: Duration | datetime | None = None
) -> Coroutine[Any, Any, Any]:
    journal = journal_for("await_for")
    wait = _wait(journal, caller(journal.job), event, timeout)
    return to_await(journal, f"await_for({event!r})", wait.arun)


def _sleep(journal: Journal, by: Caller, duration: object, name: object) -> "_Wait":
    until = _checked(journal, _end, duration, "sleep's duration")
    named = "sleep" if name is None else _checked(journal, clean_key, name, "sleep's name")
    key = key_after_previous_call() if by.in_branch and name is None else ""
    return _Wait(journal, journal.find("sleep", [named], key), by, until)


def _wait(journal: Journal, by: Caller, event: object, timeout: object) -> "_Wait":
    name = _checked(journal, clean_key, event, "wait_for's event")
    until = None if timeout is None else _checked(journal, _end, timeout, "wait_for's timeout")
    return _Wait(journal, journal.find("event", [name]), by, until)


def _checked(journal: Journal, read: Callable[[Any, str], Any], value: object, what: str) -> Any:
    try:
        return read(value, what)
    except InvalidOption as error:
        journal.refuse(str(error))


def _end(value: object, what: str) -> datetime | float:
    return options.instant(value, what) if isinstance(value, datetime) else to_seconds(value, what)


class _Wait:
    """A sleep, or a wait for an event. Its end is on record from its first call on."""

    def __init__(
        self, journal: Journal, record: StepRecord, by: Caller, until: datetime | float | None
    ) -> None:
        self._journal, self._record, self._by, self._until = journal, record, by, until

    async def arun(self) -> Any:
        work = at_once(self.run) if self._record.is_final else sync_to_async(self.run)()
        return await aunless_paused(self._journal, self._record.identity, work)

    def run(self) -> Any:
        """Return the event's data, or a Pause."""
        if not self._record.is_final and (pause := self._look()):
            return pause
        record = self._record
        if record.state == "timed_out":
            timeout = EventTimeout(f"The event {record.name} was not sent in time.")
            timeout.event = record.name
            self._journal.fail(timeout, record, self._by)
        return None if record.result is None else payloads.decode(record.result)

    def _look(self) -> Pause | None:
        """Store the wait, and only then look for the event: see `store.waits`."""
        journal, record = self._journal, self._record
        journal.begin(record, self._by)
        event = scoped(current_scope(), record.name) if record.kind == "event" else None
        look = partial(journal.ask, waits.look, journal.job.claim.id, record.identity, event)
        found = look() if record.state == "waiting" else None
        if found is None:
            record = StepRecord(*record.identity, position=journal.next_position())
        if found is None or (event and not found.is_over):
            save = partial(waits.begin, event=event) if event else steps.save
            journal.commit(save, journal.entry(record, until=self._until))
            found = look() or journal.lose()
        if not found.is_over:
            if event:
                return Pause(Suspended(waits=True), Suspension(f"waits for {record.name}"))
            left = found.left or 0.0
            return Pause(Suspended(delay=left), Suspension(f"sleeps for {describe(left)}"), record)
        state = "timed_out" if event and not found.arrived else "done"
        self._record = record._replace(
            state=state, result=found.data, position=journal.next_position()
        )
        journal.commit(waits.end, journal.entry(self._record))
        return None
