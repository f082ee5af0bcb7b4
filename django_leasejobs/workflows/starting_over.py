"""`start_over`: the same job goes on with new arguments and no records."""

from collections.abc import Coroutine, Sequence
from functools import partial
from typing import Any, NoReturn

from asgiref.sync import sync_to_async

from django_leasejobs.core import registry
from django_leasejobs.core.running_job import Suspension
from django_leasejobs.exceptions import InvalidArguments
from django_leasejobs.store import steps
from django_leasejobs.store.outcomes import Suspended
from django_leasejobs.store.steps import Identity, StepRecord
from django_leasejobs.values import payloads

from .async_calls import to_await
from .journal import Journal, blocking_caller, journal_for

START_OVER = Identity("start_over", "start_over", "", 1)


def start_over(*args: Any, **kwargs: Any) -> NoReturn:
    """Forget the job's records and undos, and run its handler again with these arguments."""
    _start_over(journal_for("start_over"), args, kwargs)


def astart_over(*args: Any, **kwargs: Any) -> Coroutine[Any, Any, None]:
    journal = journal_for("astart_over")
    run = partial(sync_to_async(_start_over), journal, args, kwargs)
    return to_await(journal, "astart_over()", run)


def _start_over(journal: Journal, args: Sequence[Any], kwargs: dict[str, Any]) -> NoReturn:
    by = blocking_caller(journal, "start_over()", "Use `await astart_over()`.")
    try:
        texts = registry.require(journal.job.claim.name).parameters.encode(args, kwargs)
    except InvalidArguments as error:
        journal.refuse(f"start_over: {error}")
    before = journal.records.get(START_OVER)
    record = StepRecord(*START_OVER, state="done", attempts=before.attempts + 1 if before else 1)
    journal.begin(record, by)
    journal.check_all_awaited()
    save = partial(steps.start_over, args=texts[0], kwargs=payloads.for_release_2(texts[1]))
    journal.commit(save, journal.entry(record))
    # Not at once, which would keep the job at the head of its queue.
    journal.halt(Suspended(delay=0.001), Suspension("starts over"))
