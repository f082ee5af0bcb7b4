"""`gather`. Its children are a batch, and keep their own results until the parent has ended."""

from collections.abc import Coroutine, Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain, islice
from typing import Any

from asgiref.sync import sync_to_async

from django_leasejobs.core import member_results
from django_leasejobs.core.handlers import Bound
from django_leasejobs.core.running_job import Suspension
from django_leasejobs.core.transactions import job_transaction
from django_leasejobs.db import database
from django_leasejobs.exceptions import ChildFailed, InvalidOption, MembersPruned, WorkflowChanged
from django_leasejobs.store import batches, results, waits
from django_leasejobs.store import children as store
from django_leasejobs.store.outcomes import Suspended
from django_leasejobs.store.results import JobResult
from django_leasejobs.store.steps import StepRecord
from django_leasejobs.values import payloads
from django_leasejobs.values.text import clean_key

from .async_calls import to_await
from .changes import ADVICE, refuse_twin
from .child_calls import ChildCalls
from .journal import Journal, Pause, blocking_caller, journal_for
from .pausing import at_once, aunless_paused, unless_paused
from .places import Caller, caller

WAITS_FOR_CHILDREN = Suspended(waits=True)
_LONGEST_ERROR = 300
_LARGEST_KEPT = 20_000


def gather(
    bounds: Iterable[Bound], /, *, return_errors: bool = False, name: object = None
) -> list[Any]:
    """Enqueue a child for each `handler.bind(...)`, and return their results in order.

    The job is suspended until all have ended. If one is not done, ChildFailed is raised, or with
    `return_errors` is put in that child's place. `name` tells it from the job's other gathers.
    """
    journal = journal_for("gather")
    by = blocking_caller(journal, "gather()", "Use `await agather()`.")
    call = _Gather(journal, by, bounds, name, return_errors=return_errors)
    values: list[Any] = unless_paused(journal, call.run())
    return values


def agather(
    bounds: Iterable[Bound], /, *, return_errors: bool = False, name: object = None
) -> Coroutine[Any, Any, list[Any]]:
    journal = journal_for("agather")
    call = _Gather(journal, caller(journal.job), bounds, name, return_errors=return_errors)
    return to_await(journal, "agather()", call.arun)


class _Gather:
    def __init__(
        self,
        journal: Journal,
        by: Caller,
        bounds: Iterable[Bound],
        name: object,
        *,
        return_errors: bool,
    ) -> None:
        self._journal, self._by, self._return_errors = journal, by, return_errors
        self._job_id = journal.job.claim.id
        try:
            named = "gather" if name is None else clean_key(name, "gather's name")
        except InvalidOption as error:
            journal.refuse(str(error))
        self._calls, key = ChildCalls(journal, bounds), ""
        if by.in_branch and name is None and self._calls.count:
            found = journal.places.key_in_branch(by, "agather", self._calls.digest)
            key = found or refuse_twin(journal, "agather")
        self._record = journal.find("gather", [named], key)

    async def arun(self) -> Any:
        record = self._record
        has_values = record.is_final and (record.result or "").startswith('{"values"')
        needs_query = not (has_values or (record.state == "failed" and not self._return_errors))
        work = sync_to_async(self.run)() if needs_query else at_once(self.run)
        return await aunless_paused(self._journal, record.identity, work)

    def run(self) -> list[Any] | Pause:
        journal, record = self._journal, self._record
        with closing(self._calls) as calls:
            is_same = record.state != "new" and calls.are(record.args)
            if not (is_same or record.state in {"new", "rewound"}):
                count, _, names = payloads.decode(record.args or "")
                journal.refuse(
                    f"{record.identity.label} is on record with {count:,} calls of "
                    f"{', '.join(names) or 'any handler'}, and now has {calls.count:,} that are "
                    f"not the same. {ADVICE}",
                    WorkflowChanged,
                )
            if not record.is_final:
                journal.begin(record, self._by)
            if not is_same:
                journal.ask(self._start)
            elif record.state == "rewound":  # It keeps its children.
                self._record = record._replace(state="waiting", position=journal.next_position())
        open_batch = None if self._record.is_final else self._record.batch_id
        if open_batch and journal.ask(store.any_pending, self._job_id, open_batch):
            if is_same:
                journal.commit(waits.begin, journal.entry(self._record))
            return Pause(WAITS_FOR_CHILDREN, Suspension("waits for its children"))
        return self._results()

    def _start(self) -> None:
        """The children commit with the record, so they are enqueued once."""
        journal, calls, db = self._journal, self._calls, database()
        record = StepRecord(*self._record.identity, journal.next_position(), args=calls.described())
        if calls.count:
            with job_transaction(db, journal.job):
                if self._record.batch_id:
                    batches.mark_cancelled([self._record.batch_id])
                record = record._replace(batch_id=(batch_id := store.create_batch(self._job_id)))
                batches.seal(batch_id, *calls.enqueue(batch_id))
                if (cancel := waits.begin(entry := journal.entry(record))) is None:
                    journal.lose()
            journal.written(entry, cancel)
        self._record = record

    def _results(self) -> list[Any]:
        """The record has the children that were not done, so replaying one later changes nothing.

        It has the values too if they are few, so that a replay needs no query for each gather.
        """
        journal, record = self._journal, self._record
        kept = payloads.decode(record.result) if record.is_final and record.result else {}
        failed = {row[0]: row for row in kept.get("failed", ())}
        values: list[Any] = kept.get("values", [])
        if "values" not in kept and (self._return_errors or not failed):
            values = journal.ask(self._read, failed)
        if not record.is_final:
            state = "failed" if failed and not self._return_errors else "done"
            self._record = record = record._replace(
                state=state, result=_summary(values, failed), position=journal.next_position()
            )
            journal.commit(waits.end, journal.entry(record))
        if failed and not self._return_errors:
            more = f" {len(failed) - 1:,} more are not done either." if len(failed) > 1 else ""
            journal.fail(_error(next(iter(failed.values())), more), record, self._by)
        return values

    def _read(self, failed: dict[int, list[Any]]) -> list[Any]:
        """Return every child's value, and add those that are not done to `failed`."""
        values: list[Any] = []
        try:
            for place, child in enumerate(self._children()):
                if child.state != "done" and not self._record.is_final:
                    error = (child.error or "")[:_LONGEST_ERROR]
                    failed[place] = [place, child.id, child.name, child.state, error]
                if place in failed:
                    values.append(_error(failed[place]))
                else:
                    values.append(None if child.result is None else payloads.decode(child.result))
        except MembersPruned:
            self._journal.refuse(
                f"children of {self._record.identity.label} were deleted, so their results are "
                "lost. A worker of 0.1.0 prunes them too early."
            )
        return values

    def _children(self) -> Iterator[JobResult]:
        if (batch_id := self._record.batch_id) is None:
            return
        pages = member_results.pages(batch_id, store.member_count(batch_id), return_errors=True)
        members, place = chain.from_iterable(pages), 0
        for shared_place, child_id in store.shared(self._job_id, batch_id):
            yield from islice(members, shared_place - place)
            if (child := results.of_job(child_id)) is None:
                raise MembersPruned
            yield child
            place = shared_place + 1
        yield from members


def _summary(values: list[Any], failed: dict[int, list[Any]]) -> str | None:
    if failed:
        return payloads.encode({"failed": list(failed.values())})
    with suppress(payloads.Unstorable):
        return payloads.encode({"values": values}, _LARGEST_KEPT)
    return None


def _error(recorded: list[Any], more: str = "") -> ChildFailed:
    _, job_id, name, state, error = recorded
    # The text leaves out the child's error, whose secrets the parent's page would not mask.
    return ChildFailed(f"The child {name} #{job_id} has ended {state}.{more}", job_id, state, error)
