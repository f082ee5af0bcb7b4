"""A chord's body is enqueued by the transaction in which its last member succeeds.

A member that fails keeps its place. The body then reads as failed, and its errbacks are called
once, but a replay of that member still completes the chord.
"""

import json
from collections.abc import Mapping
from typing import Any

from celery import Signature, states
from celery.app.task import Context
from celery.backends.base import Backend
from celery.canvas import maybe_signature
from celery.exceptions import ChordError
from celery.result import AsyncResult, GroupResult, result_from_tuple

from django_leasejobs.db import database
from django_leasejobs.store import chords as store
from django_leasejobs.store.chords import Part

from . import canvas_steps
from .async_callers import allow_on_loop
from .attempt import Attempt, failure_cause, reporting_failure
from .canvas_steps import ChordRef
from .payload_text import decode, encode

# The cause of a failure that no replay can mend.
_NO_JOB = (0, 0)


@allow_on_loop
def begin(header: GroupResult | None, group_id: str) -> None:
    """Start the count. If the header has groups in it, keep its shape for the body's argument."""
    nested = header is not None and any(isinstance(each, GroupResult) for each in header.results)
    store.begin(group_id, json.dumps(header.as_tuple()) if header and nested else None)


def count_additions(attempt: Attempt) -> None:
    """Count the members that the task has announced with `add_to_chord`."""
    for group_id in attempt.additions:
        store.add_member(group_id)
    attempt.additions = ()


def end_member(backend: Backend, request: Context, state: str, result: object) -> None:
    """Count a member's end. After the last one, enqueue the body or mark it as failed."""
    payload = encode(backend, backend.encode_result(result, state))
    ended = Part(request.id, request.group_index, payload)
    if state in states.PROPAGATE_STATES:
        job_id, token = failure_cause.get() or _NO_JOB
        ended = ended._replace(failed_job_id=job_id, failed_token=token)
    with database().transaction():
        count = store.end_member(request.group, ended)
        if not count.all_ended:
            return
        if count.failed:
            [part] = store.parts(request.group, failed=True)
            error = backend.exception_to_python(decode(backend, part.payload))
            with reporting_failure(part.cause):
                fail(backend, ChordRef(request.group, request.chord), part.task_id, error)
            return
        parts = store.parts(request.group, failed=False)
        results = {part.task_id: decode(backend, part.payload) for part in parts}
        store.fire(request.group)
        if count.shape:
            values = _nested(result_from_tuple(json.loads(count.shape), backend.app), results)
        else:
            values = list(results.values())
        maybe_signature(request.chord, app=backend.app).delay(values)


def fail(backend: Backend, chord: ChordRef, culprit: str, error: BaseException) -> None:
    """Mark the body, and all that follows it, as failed."""
    body = chord.body if store.take_errbacks(chord.group_id) else _without_errbacks(chord.body)
    options = dict(body["options"])
    _, *steps = canvas_steps.flat([body, *(options.pop("chain", None) or ())])
    following = [step["options"] for step in steps]
    callback = Signature.from_dict({**body, "options": dict(options)}, app=backend.app)
    try:
        raise ChordError(f"Dependency {culprit} raised {error!r}") from error
    except ChordError as chord_error:
        for task_id in filter(None, (step.get("task_id") for step in following)):
            backend.mark_as_failure(task_id, chord_error)
        # Last, since Celery gives the members of a body that is a group the culprit's own error.
        backend.chord_error_from_stack(callback, chord_error)
        # Any of these may be a member of another chord, which would wait for it for ever.
        for outer in canvas_steps.take_out_of_chords([options, *following]):
            if outer.group_id != chord.group_id:
                fail(backend, outer, callback.id, chord_error)


def _nested(member: AsyncResult | GroupResult, results: Mapping[str, object]) -> object:
    if isinstance(member, GroupResult):
        return [_nested(each, results) for each in member.results]
    return results[member.id] if member.id in results else member.result  # noqa: SIM401


def _without_errbacks(value: Any) -> Any:
    if isinstance(value, dict):
        return {k: _without_errbacks(v) for k, v in value.items() if k != "link_error"}
    return [_without_errbacks(item) for item in value] if isinstance(value, list | tuple) else value
