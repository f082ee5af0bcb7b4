"""The store against a plain model of the protocol, under any order of steps."""

from dataclasses import dataclass, field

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

from django_leasejobs import actions, batch, batches, deadletters
from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.store import leases, limits, lines, promote, prune
from django_leasejobs.store.claim import ClaimingWorker
from django_leasejobs.store.outcomes import Released, Retrying
from tests.store.helpers import DEAD, ERROR, backdate, record, succeed, take
from tests.testapp.jobs.basics import echo, noop
from tests.testapp.jobs.chaos import MAX_RUNNING, limited_credit, ordered_credit

WAITING = {"scheduled", "blocked", "ready"}
pick = st.integers(0, 50)


@dataclass
class Modelled:
    state: str
    key: str | None = None
    limited: bool = False
    token: int = 0
    failures: int = 0
    expired: bool = False
    cancel: bool = False
    discarded: bool = False
    pruned: bool = False
    line: str | None = None
    behind: bool = False

    def make_due(self):
        self.state = "blocked" if self.limited or self.behind else "ready"

    def release(self, state=None):
        self.expired = False
        if self.cancel:
            self.state, self.key = "cancelled", None
        elif state:
            self.state = state
        else:
            self.make_due()


@dataclass
class ModelledBatch:
    members: list
    callbacks: set = field(default_factory=set)


class Protocol(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.transaction = transaction.atomic()
        self.transaction.__enter__()
        self.jobs, self.batches = {}, []
        # Every claim ever made: its holder may come back at any time.
        self.claims = []

    def teardown(self):
        transaction.set_rollback(True)
        self.transaction.__exit__(None, None, None)

    def ids(self, *states):
        return [id for id, job in self.jobs.items() if job.state in states and not job.pruned]

    def holds(self, claim):
        job = self.jobs[claim.id]
        return job.state == "leased" and job.token == claim.token

    def note(self, claims):
        self.claims += claims
        for claim in claims:
            job = self.jobs[claim.id]
            job.state, job.token = "leased", job.token + 1
            assert claim.token == job.token
            assert job.line is None or claim.id == self.in_line(job.line)[0]

    def in_line(self, line):
        """In order of enqueue."""
        unfinished = self.ids(*WAITING, "leased", "dead")
        return [i for i in unfinished if self.jobs[i].line == line and not self.jobs[i].discarded]

    @rule(line=st.sampled_from("xy"), delays=st.lists(st.sampled_from([0, 0, 60]), max_size=3))
    def enqueue_in_line(self, line, delays):
        for delay in delays:
            job = ordered_credit.using(delay=delay).enqueue("", line)
            self.jobs[job.id] = Modelled(
                "scheduled" if delay else "blocked", line=line, behind=True
            )

    @rule(swept=st.booleans())
    def advance_lines(self, swept):
        firsts = [self.jobs[id] for line in "xy" for id in self.in_line(line)[:1]]
        moving = [job for job in firsts if job.behind]
        assert len(lines.advance(lines.page("", 9).free if swept else ["x", "y"])) == len(moving)
        for job in moving:
            job.behind = False
            if job.state == "blocked":
                job.make_due()

    @rule(key=st.sampled_from([None, "a", "b"]), delay=st.sampled_from([0, 0, 60]))
    def enqueue(self, key, delay):
        holders = [id for id, job in self.jobs.items() if key and job.key == key]
        job = noop.using(key=key, delay=delay).enqueue()
        assert ([job.id] if job.duplicate else []) == holders
        if not holders:
            self.jobs[job.id] = Modelled("scheduled" if delay else "ready", key)

    @rule(plain=st.integers(0, 2), limited=st.integers(0, 4))
    def open_batch(self, plain, limited):
        report = echo.using(queue="callbacks")
        number = len(self.batches)
        with batch(
            on_finish=report.bind(f"{number} finish"), on_success=report.bind(f"{number} success")
        ) as members:
            calls = [noop.bind()] * plain + [limited_credit.bind("")] * limited
            added = [members.add(call) for call in calls]
        self.jobs |= {job.id: Modelled(job.state, limited=job.state == "blocked") for job in added}
        self.batches.append(ModelledBatch([self.jobs[job.id] for job in added]))

    @rule(limit=st.integers(1, 4))
    def claim(self, limit):
        ready, claims = self.ids("ready"), take(limit)
        assert len(claims) == min(limit, len(ready))
        assert {claim.id for claim in claims} <= set(ready)
        self.note(claims)

    @rule()
    def claim_limited(self):
        blocked = [id for id in self.ids("blocked") if self.jobs[id].limited]
        room = MAX_RUNNING - sum(self.jobs[id].limited for id in self.ids("leased"))
        ask = limits.LimitRequest(limited_credit.name, 9, False, MAX_RUNNING, None, None)
        claims = limits.claim_limited(ClaimingWorker("w", 30), "default", [ask], 9)
        assert len(claims) == min(room, len(blocked))
        assert {claim.id for claim in claims} <= set(blocked)
        self.note(claims)

    @precondition(lambda self: self.claims)
    @rule(n=pick)
    def renew(self, n):
        claim = self.claims[-1 - n % len(self.claims)]
        job = self.jobs[claim.id]
        renewed = {claim.lease: job.cancel} if self.holds(claim) else {}
        assert leases.renew([claim.lease], 30) == renewed
        job.expired = job.expired and not renewed

    @precondition(lambda self: self.claims)
    @rule(n=pick, how=st.sampled_from(["done", "done", "retry", "dead", "back"]))
    def finish_in_time_or_late(self, n, how):
        claim = self.claims[-1 - n % len(self.claims)]
        job, held = self.jobs[claim.id], self.holds(claim)
        if how == "done":
            stored = succeed(claim)
        elif how == "back":
            stored = record(claim, Released(started=False))
        else:
            stored = record(
                claim, DEAD if how == "dead" else Retrying(error=ERROR, counted=True, delay=60)
            )
        assert bool(stored) == held
        if held and how == "done":
            job.state, job.expired = "done", False
        elif held:
            job.failures += how != "back"
            job.release({"retry": "scheduled", "dead": "dead"}.get(how))

    @precondition(lambda self: self.ids("leased"))
    @rule(n=pick)
    def expire(self, n):
        leased = self.ids("leased")
        backdate(id := leased[n % len(leased)], "leased_until")
        self.jobs[id].expired = True

    @precondition(lambda self: any(job.expired for job in self.jobs.values()))
    @rule()
    def reclaim(self):
        claims = leases.take_over(leases.expired(100), 30)
        assert {c.id for c in claims} == {id for id, job in self.jobs.items() if job.expired}
        for claim in claims:
            assert record(claim)
            self.jobs[claim.id].token += 1
            self.jobs[claim.id].release()

    @precondition(lambda self: self.ids("scheduled"))
    @rule()
    def time_passes(self):
        backdate(id := self.ids("scheduled")[0], "run_at")
        assert len(promote.promote(100)) == 1
        self.jobs[id].make_due()

    @precondition(lambda self: self.jobs)
    @rule(n=pick)
    def cancel(self, n):
        id, job = list(self.jobs.items())[n % len(self.jobs)]
        changes = job.state in {*WAITING, "leased"} and not job.cancel
        assert actions.cancel(Job.objects.filter(pk=id)) == changes
        job.cancel = job.cancel or changes
        if job.state in WAITING:
            job.release()

    @precondition(lambda self: self.ids("dead"))
    @rule(replay=st.booleans())
    def replay_or_discard(self, replay):
        job = self.jobs[id := self.ids("dead")[-1]]
        action = actions.replay if replay else actions.discard
        assert action(DeadLetter.objects.filter(job_id=id)) == (not job.discarded)
        if replay and not job.discarded:
            job.failures = 0
            job.make_due()
        else:
            job.discarded, job.key = True, None

    @rule()
    def prune(self):
        prune.prune_jobs(-1, 100)
        for job in self.jobs.values():
            ended = job.state in {"done", "cancelled"} or job.discarded
            # No callback ever runs here, so every batch goes on keeping its members.
            kept = any(job is member for b in self.batches for member in b.members)
            job.pruned = ended and job.key is None and not kept

    @precondition(lambda self: self.batches)
    @rule()
    def settle(self):
        while batches.settle() + deadletters.advance_trials():
            pass
        for modelled in self.batches:
            states = {job.state for job in modelled.members}
            if not states & {*WAITING, "leased"}:
                modelled.callbacks.add("finish")
            if states <= {"done"}:
                modelled.callbacks.add("success")

    @invariant()
    def the_database_agrees_with_the_model(self):
        rows = Job.objects.values_list(
            "id", "state", "token", "failures", "key_held", "queue", "args"
        )
        assert {row[0]: row[1:5] for row in rows if row[5] == "default"} == {
            id: (job.state, job.token, job.failures, job.key is not None)
            for id, job in self.jobs.items()
            if not job.pruned
        }
        assert sorted(row[6][0] for row in rows if row[5] == "callbacks") == sorted(
            f"{number} {kind}" for number, b in enumerate(self.batches) for kind in b.callbacks
        )
        assert sorted(DeadLetter.objects.open().values_list("job_id", flat=True)) == [
            id for id in self.ids("dead") if not self.jobs[id].discarded
        ]


def test_the_store_follows_the_model(db):
    run_state_machine_as_test(
        Protocol,
        settings=settings(
            max_examples=40,
            stateful_step_count=60,
            derandomize=True,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
