"""Tuning: a success, and the claim of the job that waited for it, in one message.

Under `max_running=1` or in a line, nothing can run meanwhile, so each message and commit counts.
The statements and their order are the usual ones. If no claim takes them along, nothing is stored.
"""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from django_leasejobs.db import database
from django_leasejobs.db.piggyback import Passenger

from . import finish, lines
from .claim import Claim, ClaimingWorker


class HandedOver(NamedTuple):
    claims: list[Claim]
    # How many successes were stored, or None if they were not sent.
    stored: int | None
    # The kind of wait and the queue of the jobs that got their lines, unless all were claimed.
    places: list[tuple[str, str]]


def is_possible() -> bool:
    return database().can_piggyback


def succeed_and_claim(
    worker: ClaimingWorker,
    results: Sequence[finish.Result],
    freed_lines: Collection[str],
    claim: Callable[[], list[Claim]],
) -> HandedOver:
    """Call `claim`. Its message first does what `finish.succeed` and `lines.advance` do."""
    db = database()
    rows = finish.result_table(db, results)
    statements, params = [finish.mark_held_done(db, rows)], rows.params
    if freed_lines:
        statements += lines.give_lines_to(db, lines.first_behind(db, worker.refused))
        skipped = worker.refused.skipped() if worker.refused else []
        params = params | {"lines": list(freed_lines), "skipped": skipped}
    passenger = Passenger(statements, lines.PLANNER, params, [])
    with worker.piggyback.offering(passenger):
        claims = claim()
    if not passenger.results:
        return HandedOver(claims, None, [])
    places = passenger.results[-1].rows or []
    if len(places) == sum(each.line in freed_lines for each in claims):
        places = []
    return HandedOver(claims, passenger.results[0].changed, places)
