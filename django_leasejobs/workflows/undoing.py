"""The attempts of a job that is `undoing`. They run in place of its handler: see `store.undo`."""

from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from django_leasejobs.core.running_job import Suspension, Undone
from django_leasejobs.exceptions import WorkflowChanged
from django_leasejobs.store import children, dead_children, waits
from django_leasejobs.store.steps import StepRecord
from django_leasejobs.values import payloads

from . import registry
from .children import WAITS_FOR_CHILDREN
from .journal import Journal
from .pausing import unless_paused
from .places import caller
from .steps import StepCall

_LETTERS = 1000


def undo_all(journal: Journal) -> NoReturn:
    records = sorted(journal.records.values(), key=lambda record: -record.position)
    _end_children(journal, [r for r in records if r.batch_id])
    for record in records:
        if record.kind == "step" and record.undo_module:
            _undo(journal, record)
    raise Undone


def _end_children(journal: Journal, gathers: list[StepRecord]) -> None:
    """Children began after the steps, so they are given up and undone before them."""
    job_id = journal.job.claim.id
    if gathers:
        journal.ask(children.cancel, job_id)
    for record in gathers:
        while journal.ask(dead_children.discard, record.batch_id, _LETTERS):
            pass
        if journal.ask(children.any_pending, job_id, record.batch_id):
            journal.commit(waits.begin, journal.entry(record))
            journal.halt(WAITS_FOR_CHILDREN, Suspension("waits for its children to be cancelled"))


def _undo(journal: Journal, step: StepRecord) -> None:
    record = journal.find("undo", [step.name], step.key, number=step.number)
    if record.state == "done":
        return
    if registry.find(step.name) is None:  # The handler may import it only when it runs.
        with suppress(ModuleNotFoundError):
            import_module(step.undo_module or "")
    if (spec := registry.find(step.name)) is None:
        journal.refuse(
            f"{step.identity.label} has to be undone, and this code has no such step. "
            "If it was renamed, add the old name to its aliases. Then replay the job.",
            WorkflowChanged,
        )
    if spec.undo:
        result = None if step.result is None else payloads.decode(step.result)
        args = payloads.encode([result, *payloads.decode(step.args or "[]")])
        by = caller(journal.job)
        call = StepCall(journal, spec.undo, record, by, args, step.kwargs or "{}")
        unless_paused(journal, call.replay() if record.is_final else call.run())
