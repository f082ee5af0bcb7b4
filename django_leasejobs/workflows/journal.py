"""A workflow's records during one attempt: finding them, writing them, and ending the attempt.

Once the attempt is *halted*, its outcome is decided. No step starts after that, whatever the
handler catches, and whatever it returns or raises is ignored.
"""

import asyncio
import itertools
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import NamedTuple, NoReturn, TypeVar

from django.db import Error, connections

from django_leasejobs.core.groups import deciding_error
from django_leasejobs.core.running_job import RunningJob, Stopped, Suspension, running, running_step
from django_leasejobs.db.errors import is_locked
from django_leasejobs.exceptions import RollBack, WorkflowChanged, WorkflowError
from django_leasejobs.execution.error_details import details_of
from django_leasejobs.store import steps as store
from django_leasejobs.store.outcomes import Dead, ErrorDetails, Retrying, Suspended, Unsuccessful
from django_leasejobs.store.steps import Entry, Identity, StepRecord
from django_leasejobs.values import payloads

from .places import Caller, Places, caller
from .turns import Turns
from .unawaited import Unawaited

MAX_RECORDS = 10_000

T = TypeVar("T")


class Pause(NamedTuple):
    """Why the handler cannot go on yet: the attempt's outcome, and the exception to report."""

    outcome: Suspended | Retrying
    error: BaseException
    sleep: StepRecord | None = None


class Failure(NamedTuple):
    """A recorded failure that was raised in the handler. Uncaught, it is the job's dead letter."""

    raised: BaseException
    identity: Identity
    caller: Caller
    details: ErrorDetails | None
    # The step's own exception, if it was raised in this attempt.
    cause: BaseException | None


class Journal:
    # For async calls: how many are at work, and an event for when none is. See `pausing`.
    busy = 0
    idle: asyncio.Event

    def __init__(
        self, job: RunningJob, stage: str | None = None, records: Iterable[StepRecord] = ()
    ) -> None:
        self.job, self.places, self.turns = job, Places(), Turns()
        self.records = {record.identity: record for record in records}
        self.halted: tuple[Unsuccessful | None, BaseException] | None = None
        self.parked: list[Pause] = []
        self.unawaited = Unawaited()
        self.sleeps_with_rows: set[StepRecord] = set()
        # The steps whose functions are being called.
        self.running: dict[Identity, object] = {}
        # The job's `workflow` column: see `store.undo`.
        self._stage = stage
        last = max((record.position for record in self.records.values()), default=0)
        self.next_position = itertools.count(last + 1).__next__
        self._failures: dict[int, Failure] = {}
        self._unhandled: list[Failure] = []

    # Finding records.

    def find(
        self, kind: str, names: Iterable[str], key: str = "", *, number: int = 0
    ) -> StepRecord:
        """The record of the call that is being made, or a blank one. Later `names` are aliases."""
        self.check_going_on()
        name, *aliases = names
        number = number or self.places.count(kind, name, key)
        for known_as in (name, *aliases):
            if record := self.records.get(Identity(kind, known_as, key, number)):
                break
        else:
            record = StepRecord(kind, name, key, number, state="new")
        self.places.visit(record.identity)
        return record

    def begin(self, record: StepRecord, by: Caller) -> None:
        """Call it before any work that has no final record, on the thread that has the database."""
        self.check_going_on()
        if self.job.stop_reason:
            self.halt(None, Stopped())
        if any(each.in_atomic_block for each in connections.all(initialized_only=True)):
            self.refuse(
                f"{record.identity.label} was called inside a transaction, so its record could be "
                "rolled back. Take the transaction off the handler, and give steps atomic=True."
            )
        if record.state == "new" and record.kind != "undo" and len(self.records) >= MAX_RECORDS:
            self.refuse(
                f"it has {MAX_RECORDS:,} records, which is the limit. Call start_over() to go on "
                "with none, or hand the work to children with gather()."
            )
        # The handler goes on after these failures. What it does now may make up for them.
        for failure in [each for each in self._unhandled if by.may_have_caught(each.caller)]:
            self._unhandled.remove(failure)
            self.write(self.records[failure.identity]._replace(handled=True))

    # Writing them.

    def entry(
        self, record: StepRecord, seconds: float = 0.0, until: datetime | float | None = None
    ) -> Entry:
        stage = "undoable" if record.undo_module else "recorded"
        is_news = self._stage is None or (self._stage, stage) == ("recorded", "undoable")
        if not (is_news or (record.batch_id and self._stage != "undoing")):
            return Entry(self.job.claim.lease, record, seconds, until)
        kwargs = self.job.arguments[1]
        marked = None if payloads.needs_release_2(kwargs) else payloads.for_release_2(kwargs)
        return Entry(self.job.claim.lease, record, seconds, until, stage, marked)

    def write(self, record: StepRecord) -> None:
        self.commit(store.save, self.entry(record))

    def commit(self, save: Callable[[Entry], bool | None], entry: Entry) -> None:
        """Write a record outside any transaction. If that fails, the attempt is halted."""
        self.written(entry, self.ask(save, entry))

    def ask(self, query: Callable[..., T], *args: object) -> T:
        """Ask the store. Its errors have no record, so the handler must not get to catch them."""
        while True:
            try:
                return query(*args)
            except Error as error:
                if self.job.stop_reason or not is_locked(error):
                    self.halt(None, error)

    def written(self, entry: Entry, cancel: bool | None) -> None:
        """Take note of what the store answered, once that has committed."""
        if cancel is None:
            self.lose()
        self.records[entry.record.identity] = entry.record
        if entry.workflow and self._stage != "undoable":
            self._stage = entry.workflow
        if cancel:
            self.job.stop_reason = self.job.stop_reason or "cancel"

    def fail(
        self,
        raised: BaseException,
        record: StepRecord,
        by: Caller,
        details: ErrorDetails | None = None,
        cause: BaseException | None = None,
    ) -> NoReturn:
        """Raise a recorded failure in the handler."""
        self._failures[id(raised)] = failure = Failure(raised, record.identity, by, details, cause)
        if not record.handled:
            self._unhandled.append(failure)
        raise raised from None

    # Ending the attempt.

    def halt(self, outcome: Unsuccessful | None, error: BaseException) -> NoReturn:
        """Without an outcome, the attempt ends as if the handler had raised `error`."""
        self.halted = self.halted or (outcome, error)
        raise Suspension("The workflow stops here for now. Do not catch this.") from None

    def refuse(self, problem: str, kind: type[WorkflowError] = WorkflowError) -> NoReturn:
        error = kind(f"{self.job.claim.name}: {problem}")
        self.halted = self.halted or (None, error)
        raise error from None

    def lose(self) -> NoReturn:
        self.job.stop_reason = "lost"
        self.halt(None, Stopped())

    def check_going_on(self) -> None:
        if self.halted:
            self.halt(*self.halted)

    def check_all_awaited(self) -> None:
        if forgotten := self.unawaited.close():
            self.refuse(
                f"{forgotten[0]} was called and never awaited, so it did not run. Await it or its "
                "task. In a `def` handler, call it through async_to_sync."
            )

    def note_tasks(self) -> None:
        self.unawaited.note_tasks()

    def check_return(self) -> None:
        self.check_going_on()
        self.check_all_awaited()
        if error := self._skipped_record():
            raise error

    def conclude(self, error: BaseException) -> tuple[Unsuccessful | None, BaseException]:
        self.unawaited.close()  # The handler did not get to its end, and may await them yet.
        outcome, error = self.halted or (None, error)
        leaf = deciding_error(error)
        at_rest = isinstance(outcome, Suspended) or isinstance(leaf, RollBack)
        if at_rest and (skipped := self._skipped_record()):
            return None, skipped
        if outcome is None and (failure := self._failures.get(id(leaf))):
            return Dead(error=failure.details or details_of(leaf)), failure.cause or leaf
        return outcome, error

    def _skipped_record(self) -> WorkflowChanged | None:
        """For `drain(check_replay=True)`: a replay must come by every record."""
        if not self.job.checks_replay or self._stage == "undoing":
            return None
        for identity, record in self.records.items():
            if record.is_final and record.kind != "start_over" and identity not in self.places.seen:
                return WorkflowChanged(
                    f"{self.job.claim.name} called {identity.label}, and did not when it ran "
                    "again. Whatever decides that must come from an argument or from a step."
                )
        return None


def journal_of(job: RunningJob) -> Journal:
    """A job that was not resumed has no records."""
    journal: Journal = job.workflow or vars(job).setdefault("workflow", Journal(job))  # type: ignore[assignment]
    return journal


def journal_for(function: str) -> Journal:
    """The running job's journal, for a function that only a handler may call."""
    if (job := running.get()) is None:
        raise RuntimeError(
            f"{function}() works only while a job runs. "
            "In a test, enqueue the job and call django_leasejobs.testing.drain()."
        )
    journal = journal_of(job)
    if step := running_step.get():
        journal.refuse(
            f"the step {step.label} calls {function}(), which would run the step again. "
            "Call it from the handler, between two steps."
        )
    return journal


def blocking_caller(journal: Journal, what: str, instead: str) -> Caller:
    """The caller of a function that blocks, which must not be an event loop."""
    by = caller(journal.job)
    if by.task is not None:
        journal.refuse(f"{what} would block the event loop. {instead}")
    return by
