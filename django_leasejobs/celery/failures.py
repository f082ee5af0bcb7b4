"""Telling a task's result backend, its errbacks and its canvas that the task has failed."""

import copy

from celery import Task, states
from celery.app.task import Context
from celery.backends.base import Backend
from celery.exceptions import Ignore, TaskRevokedError

from . import canvas_steps, chords
from .result_backend import ResultBackend


def stores_errors(task: Task, request: Context) -> bool:
    return bool(task.store_errors_even_if_ignored or not request.ignore_result)


def report(task: Task, request: Context, error: BaseException, traceback: str | None) -> None:
    """This needs an open transaction. As in Celery, a task that was revoked calls no errback."""
    revoked = isinstance(error, TaskRevokedError)
    _mark_as_failure(
        task.backend,
        request,
        error,
        traceback=traceback,
        store_result=stores_errors(task, request),
        call_errbacks=not revoked,
        state=states.REVOKED if revoked else states.FAILURE,
    )


def call_errbacks(
    task: Task, request: Context, error: BaseException, traceback: str | None
) -> None:
    """Report a death that has been replayed. The canvas goes on, so only errbacks are called."""
    alone = copy.copy(request)
    alone.chain = alone.chord = None
    task.backend.mark_as_failure(request.id, error, traceback, request=alone, store_result=False)


def end_chords_of_ignored(backend: Backend, request: Context, reason: Ignore) -> None:
    """A chord would wait for this task for ever. It fails, unless the task stored a success."""
    record = backend.get_task_meta(request.id, cache=False) if request.chord else None
    if record and record["status"] == states.SUCCESS:
        backend.on_chord_part_return(request, states.SUCCESS, record["result"])
    else:
        _mark_as_failure(backend, request, reason, store_result=False, call_errbacks=False)


def _mark_as_failure(
    backend: Backend, request: Context, error: BaseException, **options: object
) -> None:
    request, its_chords = copy.copy(request), []
    request.chain = canvas_steps.flat(request.chain)
    if _counts_each_end(backend):
        # That backend would count the member again after a replay, so it is told only of successes.
        own = {"group_id": request.group, "chord": request.chord}
        following = [step["options"] for step in request.chain]
        its_chords = canvas_steps.take_out_of_chords([own, *following])
        request.chord = None
    backend.mark_as_failure(request.id, error, request=request, **options)
    for chord in its_chords:
        chords.fail(backend, chord, request.id, error)


def _counts_each_end(backend: Backend) -> bool:
    """Whether this is another backend that keeps its own count of a chord's members."""
    counts = type(backend).on_chord_part_return is not Backend.on_chord_part_return
    return counts and not isinstance(backend, ResultBackend)
