"""Debounce, expiry and `on_dead` against a plain model, under any order of steps.

Claims outlive their leases and come back at any time, as those of crashed or frozen workers do.
"""

from dataclasses import dataclass

from django.db import transaction
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from django_leasejobs import actions
from django_leasejobs.models import Job
from django_leasejobs.store import debounce, expire, leases
from django_leasejobs.store.outcomes import Released, Retrying
from tests.store.helpers import DEAD, ERROR, backdate, record, succeed, take
from tests.testapp.jobs.options import index, mourn

pick = st.integers(0, 50)
documents = st.sampled_from("aab")


@dataclass
class Modelled:
    document: str
    version: int
    state: str = "waiting"
    token: int = 0
    holds_key: bool = True
    started: bool = False
    late: bool = False
    put_off: bool = False  # by an enqueue since its claim

    @property
    def ended(self):
        return self.state not in {"waiting", "leased"}

    def release(self, state="waiting"):
        self.state = "cancelled" if self.late and state == "waiting" else state
        self.holds_key = self.holds_key and not self.ended
        self.started = False


class Debouncing(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.transaction = transaction.atomic()
        self.transaction.__enter__()
        self.jobs, self.claims, self.version = {}, [], 0
        # For each document: its last committed version, and the last that a run was started with.
        self.edited, self.indexed = {}, {}

    def teardown(self):
        transaction.set_rollback(True)
        self.transaction.__exit__(None, None, None)

    def ids(self, state):
        return [id for id, job in self.jobs.items() if job.state == state]

    def some_claim(self, n):
        """Mostly a recent one. Also its job, and whether it still holds that."""
        claim = self.claims[-1 - n % min(len(self.claims), 2 + n // 10)]
        job = self.jobs[claim.id]
        return claim, job, job.state == "leased" and job.token == claim.token

    @rule(edits=st.lists(documents, min_size=1, max_size=3), commit=st.sampled_from([1, 1, 1, 0]))
    def edit(self, edits, commit):
        calls = [{"document": d, "version": self.version + n} for n, d in enumerate(edits, 1)]
        self.version += len(calls)
        with transaction.atomic():
            if len(calls) == 1:
                created = not index.enqueue(**calls[0]).duplicate
            else:
                created = index.enqueue_many(calls)
            transaction.set_rollback(not commit)
        if not commit:
            return
        known = len(self.jobs)
        for document, version in {call["document"]: call["version"] for call in calls}.items():
            self.edited[document] = version
            holder = next(
                (j for j in self.jobs.values() if j.document == document and j.holds_key), None
            )
            if holder:
                holder.version, holder.late, holder.put_off = version, False, True
                continue
            stored = Job.objects.get(key=document, key_held=True)
            self.jobs[stored.pk] = Modelled(document, version)
        assert created == len(self.jobs) - known

    @precondition(lambda self: self.ids("waiting"))
    @rule(at_once=st.booleans())
    def claim(self, at_once):
        actions.run_now(Job.objects.filter(name=index.name))
        claims = take()
        assert {claim.id for claim in claims} == set(self.ids("waiting"))
        for claim in claims:
            self.claims.append(claim)
            self.jobs[claim.id].state, self.jobs[claim.id].token = "leased", claim.token
            self.jobs[claim.id].put_off = False
            if at_once:
                self.start(0)

    @precondition(lambda self: self.claims)
    @rule(n=pick)
    def start(self, n):
        claim, job, held = self.some_claim(n)
        rivals = [j for j in self.jobs.values() if j.document == job.document and j is not job]
        is_next = not any(j.version < job.version and not j.ended for j in rivals)
        if n % 2:  # Its wait is over, as when debounce_max is reached.
            backdate(claim.id, "run_at")
            job.put_off = False
        started = debounce.start(claim, [index.name])
        assert bool(started) == (held and is_next and not job.late and not job.put_off)
        if started:
            assert not any(rival.started for rival in rivals)
            assert started.kwargs.endswith(f'"version":{job.version}}}')
            assert job.version >= self.indexed.get(job.document, 0)
            job.started, job.holds_key, self.indexed[job.document] = True, False, job.version

    @precondition(lambda self: self.claims)
    @rule(n=pick, how=st.sampled_from(["done", "waiting", "dead"]))
    def finish_in_time_or_late(self, n, how):
        claim, job, held = self.some_claim(n)
        if held and not job.started:
            stored, how = record(claim, Released(started=False)), "waiting"
        elif how == "done":
            stored = succeed(claim)
        else:
            retry = Retrying(error=ERROR, counted=True, delay=60)
            stored = record(claim, DEAD if how == "dead" else retry)
        assert bool(stored) == held
        if held:
            job.release(how)

    @precondition(lambda self: self.ids("leased"))
    @rule(n=pick, dies=st.booleans())
    def crash_and_take_over(self, n, dies):
        leased = self.ids("leased")
        job = self.jobs[id := leased[n % len(leased)]]
        backdate(id, "leased_until")
        [claim] = leases.take_over(leases.expired(9), 30)
        assert bool(claim.start_pending) != job.started
        assert record(claim, DEAD if dies and job.started else Released(started=job.started))
        job.token = claim.token
        job.release("dead" if dies and job.started else "waiting")

    @precondition(lambda self: self.jobs)
    @rule(n=pick, noticed=st.booleans())
    def time_runs_out(self, n, noticed):
        id = list(self.jobs)[n % len(self.jobs)]
        backdate(id, "expires_at")
        self.jobs[id].late = True
        if noticed:
            late = [job for job in self.jobs.values() if job.late and job.state == "waiting"]
            assert len(expire.expire(99)) == len(late)
            for job in late:
                job.release()

    @invariant()
    def the_database_agrees_with_the_model(self):
        waiting = {"scheduled": "waiting", "ready": "waiting"}
        rows = Job.objects.filter(name=index.name).values_list("id", "state", "kwargs", "key_held")
        assert {id: (waiting.get(s, s), k["version"], held) for id, s, k, held in rows} == {
            id: (job.state, job.version, job.holds_key) for id, job in self.jobs.items()
        }
        mourned = Job.objects.filter(name=mourn.name).values_list("args", flat=True)
        assert sorted(id for (id,) in mourned) == sorted(self.ids("dead"))

    @invariant()
    def the_last_edit_has_run_or_will_unless_it_expired(self):
        for document, version in self.edited.items():
            [last] = [job for job in self.jobs.values() if job.version == version]
            assert self.indexed.get(document) == version or not last.ended or last.late


def test_debounced_jobs_follow_the_model(db):
    run_state_machine_as_test(
        Debouncing,
        settings=settings(
            max_examples=20,
            stateful_step_count=50,
            derandomize=True,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
