"""Celery's result backend for `leasejobs://`. A plain success is read from its job's row."""

import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from celery import states
from celery.app.task import Context
from celery.backends.base import BaseBackend
from celery.exceptions import TimeoutError as CeleryTimeoutError
from celery.result import AsyncResult, GroupResult, result_from_tuple
from celery.utils.functional import _regen

from django_leasejobs.db import database
from django_leasejobs.store import celery_states
from django_leasejobs.store import chords as chord_counts
from django_leasejobs.store.celery_states import StoredState, TaskJob
from django_leasejobs.store.claim import Lease

from . import chords, task_states
from .async_callers import allow_on_loop
from .attempt import current_attempt, failure_cause
from .payload_text import decode, encode

Record = dict[str, Any]

_GROUP = "group:"
_PENDING: Record = {"status": states.PENDING, "result": None, "traceback": None, "children": []}
_SHORTEST_PAUSE = 0.01


class ResultBackend(BaseBackend):  # type: ignore[misc]
    supports_native_join = True
    supports_autoexpire = True  # A result is pruned with its job.

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.thread_safe = True  # Each call uses its own thread's connection.

    def as_uri(self, include_password: bool = False) -> str:
        return "leasejobs://"

    @allow_on_loop
    def _store_result(
        self,
        task_id: str,
        result: object,
        state: str | None,
        traceback: str | None = None,
        request: Context | None = None,
        **kwargs: object,
    ) -> None:
        record = self._get_result_meta(result, state, traceback, request)
        attempt = current_attempt.get()
        # A state that a running task stores for itself is replaced by the task's result.
        final = not attempt or attempt.ending or attempt.request.id != task_id
        payload, cause = encode(self, record), failure_cause.get()
        celery_states.write(str(task_id), str(state), payload, final=final, cause=cause)

    def keep_state(self, task_id: str, lease: Lease) -> None:
        """Leave the task in its present state, although its job is done."""
        if not celery_states.make_final(task_id, lease):
            self._store_pending(task_id)

    @allow_on_loop
    def _forget(self, task_id: str) -> None:
        celery_states.clear_results(str(task_id))
        self._store_pending(str(task_id))

    def _store_pending(self, task_id: str) -> None:
        celery_states.write(task_id, states.PENDING, encode(self, _PENDING), final=True, cause=None)

    def _get_task_meta_for(self, task_id: str) -> Record:
        return self._read([str(task_id)])[str(task_id)]

    @allow_on_loop
    def _read(self, task_ids: Collection[str]) -> dict[str, Record]:
        found = celery_states.read(task_ids).items()
        return {each: _PENDING | self._record(*rows) | {"task_id": each} for each, rows in found}

    def _record(self, job: TaskJob | None, stored: StoredState | None) -> Record:
        if stored and task_states.stored_state_holds(job, stored):
            record: Record = self.meta_from_decoded(decode(self, stored.payload))
            return record
        if job is None:
            return {}
        conf, task = self.app.conf, self.app.tasks.get(job.name)
        ignores = task.ignore_result if task else conf.task_ignore_result
        return task_states.of_job(job, ignores_results=ignores, extended=conf.result_extended)

    # Waiting.

    def wait_for_pending(
        self,
        result: AsyncResult,
        callback: Callable[..., object] | None = None,
        propagate: bool = True,
        **options: Any,
    ) -> object:
        self._ensure_not_eager()
        for _, record in self.get_many([result.id], **options):
            result._maybe_set_cache(record)
            if record["status"] in states.PROPAGATE_STATES and options.get("on_interval"):
                # Celery's `on_interval` raises a chord member's own error, if one has failed.
                options["on_interval"]()
        return result.maybe_throw(propagate=propagate, callback=callback)

    def get_many(
        self,
        task_ids: Iterable[str],
        timeout: float | None = None,
        interval: float | None = 0.5,
        on_message: Callable[[Record], object] | None = None,
        on_interval: Callable[[], object] | None = None,
        max_iterations: int | None = None,
        **options: object,
    ) -> Iterator[tuple[str, Record]]:
        """Yield each task's record once it is ready. It polls often at first, and then less."""
        waiting, began = {str(each): each for each in task_ids}, time.monotonic()
        told: dict[str, Record] = {}
        while waiting:
            for task_id, record in self._read(waiting).items():
                is_news = record["status"] != states.PENDING and told.get(task_id) != record
                if on_message and is_news:
                    on_message(record)
                    told[task_id] = record
                if record["status"] in states.READY_STATES:
                    yield waiting.pop(task_id), record
            if not waiting or max_iterations == 1:
                return
            if on_interval:
                on_interval()
            waited = time.monotonic() - began
            left = math.inf if timeout is None else timeout - waited
            _check_waiting(left)
            time.sleep(min(max(waited / 4, _SHORTEST_PAUSE), interval or 0.5, left))

    # Groups and chords.

    @allow_on_loop
    def _save_group(self, group_id: str, result: GroupResult) -> GroupResult:
        payload = encode(self, result.as_tuple())
        celery_states.write(f"{_GROUP}{group_id}", "GROUP", payload, final=True, cause=None)
        return result

    @allow_on_loop
    def _restore_group(self, group_id: str) -> Record | None:
        [(_, stored)] = celery_states.read([f"{_GROUP}{group_id}"]).values()
        if stored is None:
            return None
        return {"result": result_from_tuple(decode(self, stored.payload), self.app)}

    @allow_on_loop
    def _delete_group(self, group_id: str) -> None:
        celery_states.delete(f"{_GROUP}{group_id}")

    def apply_chord(self, header_result_args: Any, body: object, **kwargs: object) -> None:
        group_id, results = header_result_args
        # A header that is a generator is read only as its members are sent.
        header = None if isinstance(results, _regen) else self.app.GroupResult(group_id, results)
        chords.begin(header, group_id)

    @allow_on_loop
    def set_chord_size(self, group_id: str, chord_size: int) -> None:
        chord_counts.set_size(group_id, chord_size)

    @allow_on_loop
    def add_to_chord(self, chord_id: str, result: object) -> None:
        if attempt := current_attempt.get():
            attempt.additions += (chord_id,)
        else:
            chord_counts.add_member(chord_id)

    def on_chord_part_return(
        self, request: Context, state: str, result: object, **kwargs: object
    ) -> None:
        if request.id and request.group:
            chords.end_member(self, request, state, result)


def _check_waiting(seconds_left: float) -> None:
    """Raise if the time is up, or if the wait might never end."""
    hint = ""
    if database().connection.in_atomic_block:
        hint = (
            " A transaction is open, and a task that was sent in it cannot start before it commits."
            " Wait after the commit. In a test, call django_leasejobs.testing.drain() first."
        )
    if seconds_left <= 0:
        raise CeleryTimeoutError(f"The operation timed out.{hint}")
    if hint and seconds_left == math.inf:
        raise RuntimeError(f"get() without a timeout might wait for ever.{hint}")
