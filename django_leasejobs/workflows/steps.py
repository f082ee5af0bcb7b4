"""Calling a step in a job: returning its record, or running it and writing one."""

import asyncio
import logging
import time
from collections.abc import Coroutine, Sequence
from typing import Any

from asgiref.sync import sync_to_async
from django.db import DEFAULT_DB_ALIAS

from django_leasejobs import conf
from django_leasejobs.core import logs
from django_leasejobs.core.running_job import Stopped, Suspension, running_step
from django_leasejobs.core.transactions import job_transaction
from django_leasejobs.db import database
from django_leasejobs.db.errors import is_locked
from django_leasejobs.exceptions import InvalidArguments, InvalidOption, WorkflowError
from django_leasejobs.execution.awaiting import as_sync
from django_leasejobs.store import steps as store
from django_leasejobs.store.outcomes import Released, Suspended
from django_leasejobs.store.steps import Entry, StepRecord
from django_leasejobs.values import payloads

from . import record_writer, step_failures
from .async_calls import to_await
from .changes import check_arguments, refuse_twin
from .journal import Journal, Pause, blocking_caller
from .pausing import at_once, aunless_paused, unless_paused
from .places import Caller, caller, digest
from .registry import StepSpec

_REPLAY = Pause(Suspended(started=False), Suspension("runs again, to check its replay"))


def call(journal: Journal, spec: StepSpec, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    instead = "Make the step an `async def`, or call it through sync_to_async."
    by = blocking_caller(journal, spec.name, instead)
    step = _find(journal, spec, by, args, kwargs)
    return step.replay() if step.record.is_final else unless_paused(journal, step.run())


def acall(
    journal: Journal, spec: StepSpec, args: Sequence[Any], kwargs: dict[str, Any]
) -> Coroutine[Any, Any, Any]:
    step = _find(journal, spec, caller(journal.job), args, kwargs)

    async def awaited() -> Any:
        work = at_once(step.replay) if step.record.is_final else step.arun()
        return await aunless_paused(journal, step.record.identity, work)

    return to_await(journal, spec.name, awaited)


def _find(
    journal: Journal, spec: StepSpec, by: Caller, args: Sequence[Any], kwargs: dict[str, Any]
) -> "StepCall":
    try:
        texts = spec.parameters.encode(args, kwargs)
        key = spec.key_function(args, kwargs) if spec.key_function else None
    except (InvalidArguments, InvalidOption) as error:
        journal.refuse(f"the step {error}")
    if spec.undo and (misfit := spec.undo.parameters.misfit([None, *args], kwargs)):
        journal.refuse(f"an undo takes the step's result and then its arguments. That of {misfit}")
    if key is not None:
        record = journal.find("step", spec.names, key, number=1)
    elif by.in_branch:
        key = journal.places.key_in_branch(by, spec.name, *texts) or refuse_twin(journal, spec.name)
        record = journal.find("step", spec.names, key)
    else:
        record = journal.find("step", spec.names)
    if record.is_final and (record.args, record.kwargs) != texts:
        check_arguments(journal, spec, record, *texts)
    return StepCall(journal, spec, record, by, *texts)


class StepCall:
    """One call of a step or of an undo. `run` and `arun` return its value, or a Pause."""

    _began = 0.0
    batches_opened = 0
    stop_noticed = False

    def __init__(
        self, journal: Journal, spec: StepSpec, record: StepRecord, by: Caller, *texts: str
    ) -> None:
        self._journal, self._job, self._spec, self._by = journal, journal.job, spec, by
        self.record, self._identity, (self._args, self._kwargs) = record, record.identity, texts

    @property
    def label(self) -> str:
        return self._identity.label

    @property
    def key_prefix(self) -> str:
        return f"{self._job.key_prefix}{digest(self.label)}:"

    def replay(self) -> Any:
        if self.record.state == "failed":
            step_failures.raise_recorded(self._journal, self.record, self._by)
        return None if self.record.result is None else payloads.decode(self.record.result)

    def run(self) -> Any:
        function = self._spec.function
        if self._spec.is_async:  # Its ORM calls come back to this thread.
            function = as_sync(self._job, function)
        self._enter()
        try:
            self._begin()
            try:
                if self._spec.atomic:
                    self._run_atomically(function)
                    return self._outcome()
                entry = self._call(function)
            except Exception as error:
                return self._failed(error)
            except BaseException as error:
                self._interrupted(error)
                raise
            return self._save(entry)
        finally:
            del self._journal.running[self._identity]

    async def arun(self) -> Any:
        if self._spec.atomic:
            return await sync_to_async(self.run)()
        self._enter()
        try:
            await sync_to_async(self._begin)()
            try:
                entry = await self._acall()
            except Exception as error:
                return await sync_to_async(self._failed)(error)
            except BaseException as error:
                self._interrupted(error)
                raise
            saving = asyncio.ensure_future(sync_to_async(self._save)(entry))
            try:
                return await asyncio.shield(saving)
            except asyncio.CancelledError:  # The work is done, and without a record has no undo.
                await asyncio.gather(saving, return_exceptions=True)
                raise
        finally:
            del self._journal.running[self._identity]

    def _enter(self) -> None:
        """Add the call to those that are running. Only a step with a key can be there already."""
        journal, identity = self._journal, self._identity
        has_ended = journal.records.get(identity, self.record).is_final
        if has_ended or journal.running.setdefault(identity, self) is not self:
            journal.refuse(f"{identity.label} is called twice at once. Await it only once.")

    def _begin(self) -> None:
        if self._spec.atomic and conf.alias() != DEFAULT_DB_ALIAS:
            self._journal.refuse("a step's atomic=True needs the jobs in the default database.")
        self._journal.begin(self.record, self._by)
        self._began = time.monotonic()

    def _arguments(self) -> tuple[list[Any], dict[str, Any]]:
        """The stored form of the arguments, so that the step cannot change the handler's."""
        return payloads.decode(self._args), payloads.decode(self._kwargs)

    def _call(self, function: Any) -> Entry:
        token = running_step.set(self)
        try:
            args, kwargs = self._arguments()
            return self._entry_for(function(*args, **kwargs))
        finally:
            running_step.reset(token)

    async def _acall(self) -> Entry:
        token = running_step.set(self)
        try:
            args, kwargs = self._arguments()
            value = await self._spec.function(*args, **kwargs)
            task = asyncio.current_task()
            if self._job.stop_noticed and task and task.cancelling():
                raise Stopped  # It has swallowed its cancellation.
            return self._entry_for(value)
        finally:
            running_step.reset(token)

    def _run_atomically(self, function: Any) -> None:
        db, entered, committed = database(), False, []
        token = running_step.set(self)  # For its on_commit hooks too.
        try:
            with job_transaction(db, self._job):
                entered = True
                db.connection.on_commit(lambda: committed.append(True))
                entry = self._call(function)
                db.check_unbroken()
                if (cancel := store.save(entry)) is None:
                    self._journal.lose()
        except Exception as error:
            if not entered and is_locked(error):  # SQLite's write lock did not come free.
                self._journal.halt(Released(started=True), error)
            if not committed:
                raise
            text = f"has committed {self.label}, but an on_commit hook failed"
            logs.log_job(self._job.claim, logging.ERROR, text, error)
        finally:
            running_step.reset(token)
        self._journal.written(entry, cancel)
        self.record = entry.record

    def _entry_for(self, value: object) -> Entry:
        # Work that may be half done gets no record. Work that is done needs one, for its undo.
        if (self._job if self._spec.atomic else self).stop_noticed:
            raise Stopped
        result = None
        if value is not None and self.record.kind == "step":
            try:
                result = payloads.encode(value, conf.config().max_payload)
            except payloads.Unstorable as error:
                raise WorkflowError(f"{self._spec.name}: {error.about('its result')}") from None
        undo_module = self._spec.module if self._spec.undo and self.record.kind == "step" else None
        before, position = self.record, self._journal.next_position()
        done = StepRecord(
            *self._identity, position, "done", self._args, self._kwargs, result,
            before.attempts + 1, before.failures, undo_module=undo_module,
        )  # fmt: skip
        return self._journal.entry(done, time.monotonic() - self._began)

    def _save(self, entry: Entry) -> Any:
        self._journal.commit(store.save if self._job.in_test else record_writer.save, entry)
        self.record = entry.record
        return self._outcome()

    def _outcome(self) -> Any:
        return _REPLAY if self._job.checks_replay else self.replay()

    def _failed(self, error: Exception) -> Pause:
        record = self.record
        if not record.undo_module:  # Otherwise it has run before, and its undo needs that call.
            record = record._replace(args=self._args, kwargs=self._kwargs, result=None)
        seconds = time.monotonic() - self._began
        return step_failures.store(self._journal, self._spec, record, self._by, error, seconds)

    def _interrupted(self, error: BaseException) -> None:
        """The handler may cancel a step of its own. Anything else has ended the attempt."""
        if self._job.stop_reason or not isinstance(error, asyncio.CancelledError):
            self._journal.halted = self._journal.halted or (None, error)
