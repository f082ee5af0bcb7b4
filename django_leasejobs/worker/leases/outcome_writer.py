"""Outcomes on their way to the database. One that is refused gives way to its fallbacks."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

from django.db import Error

from django_leasejobs.core import logs
from django_leasejobs.db import database
from django_leasejobs.execution.fallbacks import fallbacks
from django_leasejobs.store import finish, leases, notify
from django_leasejobs.store.claim import Claim, Lease
from django_leasejobs.store.outcomes import (
    Dead,
    ErrorDetails,
    Outcome,
    Released,
    Retrying,
    Succeeded,
    Unsuccessful,
)
from django_leasejobs.store.refusals import write_accepted

from .pending import Pending, size_of
from .refusal_reports import RefusalReports
from .success_writer import SuccessWriter

# Outcomes, each with the seconds that its attempt took.
_Successes = dict[Lease, tuple[Succeeded, float]]
_Others = dict[Lease, tuple[Unsuccessful, float]]
# Told of each outcome that no longer waits: the lease, the job's state, the outcome, its seconds.
# The state is "lost" if the job has gone to another, and "refused" if nothing could be stored.
OnEnded = Callable[[Lease, str, Outcome, float], None]
# Told instead of a batch of successes that is stored whole: the leases, and their seconds.
OnDone = Callable[[Collection[Lease], list[float]], None]


class OutcomeWriter:
    def __init__(
        self,
        claims: Mapping[Lease, Claim],
        on_ended: OnEnded,
        on_done: OnDone,
        refusals: RefusalReports,
        success_writer: SuccessWriter | None,
    ) -> None:
        self.in_background: _Successes = {}
        self._claims, self._on_ended, self._refusals = claims, on_ended, refusals
        self._on_done, self._success_writer = on_done, success_writer
        self._successes: Pending[tuple[Succeeded, float]] = Pending()
        self._others: Pending[tuple[Unsuccessful, float]] = Pending()
        # For an outcome that was refused: why, and what is left to try.
        self._refused: dict[Lease, tuple[ErrorDetails, list[Outcome]]] = {}

    def __bool__(self) -> bool:
        return bool(self._successes or self._others)

    def leases(self) -> set[Lease]:
        return self._successes.leases() | self._others.leases()

    def add(self, lease: Lease, outcome: Outcome, seconds: float) -> None:
        if isinstance(outcome, Succeeded):
            size = size_of(outcome.result) if outcome.result else 0
            self._successes.put(lease, (outcome, seconds), size)
        else:
            texts = [outcome.declined or ""] if isinstance(outcome, Released) else outcome.error
            self._others.put(lease, (outcome, seconds), size_of(*texts))

    def add_plain(self, successes: _Successes) -> None:
        """Successes without a result."""
        self._successes.put_empty(successes)

    def change_retry_delay(self, lease: Lease, delay: float) -> bool:
        """Return False if no retry waits here for that lease."""
        outcome, seconds = self._others.get(lease) or (None, 0.0)
        if isinstance(outcome, Retrying):
            self.add(lease, replace(outcome, delay=delay), seconds)
        return isinstance(outcome, Retrying)

    def few_successes(self, most: int) -> list[finish.Result]:
        """The successes that wait, if they are few and nothing else does."""
        if self._others or self.in_background or len(self._successes.leases()) > most:
            return []
        batch = next(self._successes.batches(), {})
        return _results(batch, batch)

    def stored_elsewhere(self, results: list[finish.Result], stored: int) -> None:
        batch = next(self._successes.batches())
        self._settle_successes(batch, [result[:2] for result in results], stored)

    def write(self, between: Callable[[], object]) -> bool:
        """Write each outcome once. Return whether a fallback now waits in place of any."""
        writer, falls_back = self._success_writer, False
        if writer and self.in_background:
            batch, self.in_background, stored = self.in_background, {}, writer.wait()
            self._settle_successes(batch, batch, stored)
            writer = writer if stored == len(batch) else None
        for batch in self._successes.batches():
            if writer and not self.in_background and writer.start(_results(batch, batch)):
                self.in_background = batch
                continue
            refused = write_accepted(list(batch), partial(self._write_successes, batch))
            falls_back |= self._fall_back(batch, refused)
            between()
        for others in self._others.batches():
            refused = write_accepted(list(others), partial(self._write_others, others))
            falls_back |= self._fall_back(others, refused)
            between()
        return falls_back

    def _write_successes(self, batch: _Successes, some: Sequence[Lease]) -> None:
        self._settle_successes(batch, some, finish.succeed(_results(batch, some)))

    def _settle_successes(self, batch: _Successes, some: Collection[Lease], stored: int) -> None:
        if stored < len(some):
            self._settle(batch, leases.statuses(some))
        elif self._refused:
            self._settle(batch, dict.fromkeys(some, "done"))
        else:  # Tuning: the usual case.
            self._successes.remove_all(some)
            self._on_done(some, [batch[lease][1] for lease in some])

    def _write_others(self, batch: _Others, some: Sequence[Lease]) -> None:
        stored = finish.record([(self._claims[lease], batch[lease][0]) for lease in some])
        states = {lease: state for lease, (state, _) in stored.items()}
        # A job that is blocked, and was claimed under no limit, waits for its turn.
        unlimited = (stored[lease] for lease in stored if not self._claims[lease].limit_key)
        fair = [("fair", queue) for state, queue in unlimited if state == "blocked"]
        self._settle(batch, states | leases.statuses(set(some) - stored.keys()))
        notify.waiting(database(), [*stored.values(), *fair])

    def _settle(self, batch: _Successes | _Others, states: dict[Lease, str]) -> None:
        """An outcome whose row was only locked ("held") goes on waiting."""
        for lease, state in states.items():
            if state != "held":
                outcome, seconds = batch[lease]
                if lease in self._refused:
                    self._report(self._claims[lease], state, outcome)
                self._remove(lease, outcome)
                self._on_ended(lease, state, outcome, seconds)

    def _remove(self, lease: Lease, outcome: Outcome) -> None:
        (self._successes if isinstance(outcome, Succeeded) else self._others).remove(lease)

    def _fall_back(self, batch: _Successes | _Others, refused: dict[Lease, Error]) -> bool:
        for lease, error in refused.items():
            outcome, seconds = batch[lease]
            if lease not in self._refused:
                what = "success" if isinstance(outcome, Succeeded) else "outcome"
                refusal = self._refusals.details(what, error)
                self._refused[lease] = refusal, fallbacks(outcome, refusal)
            _, choices = self._refused[lease]
            if choices:
                self._remove(lease, outcome)
                self.add(lease, choices.pop(0), seconds)
            else:
                self._refusals.jobs.skip(self._claims[lease].id)
                self._settle(batch, {lease: "refused"})
        return bool(refused)

    def _report(self, claim: Claim, state: str, outcome: Outcome) -> None:
        refusal, _ = self._refused[claim.lease]
        in_history = isinstance(outcome, Retrying | Dead) and outcome.error.kind == refusal.kind
        if state == "refused" or not in_history:
            self._refusals.note(claim.id, refusal)
        del self._refused[claim.lease]
        text = {"done": "is done without its result", "refused": "is left to its lease's expiry"}
        level = logging.WARNING if state == "done" else logging.ERROR
        logs.log_job(claim, level, f"{text.get(state, f'is {state}')}. {refusal.message}")


def _results(batch: _Successes, some: Collection[Lease]) -> list[finish.Result]:
    return [(*lease, batch[lease][0].result) for lease in some]
