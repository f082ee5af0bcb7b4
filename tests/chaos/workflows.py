"""Workflows that are started between the faults, and what must be true of them afterwards."""

import random
from collections import Counter, defaultdict

from django.db import transaction

from django_leasejobs import actions
from django_leasejobs.models import Job
from tests.store.helpers import sql
from tests.testapp.jobs.chaos_workflows import approve, approve_now, fulfil

SET_UP = """
    CREATE TABLE trail (id bigserial, order_id integer, what text);
    CREATE TABLE first_send (order_id integer, sender text)"""
# Far longer than the run. A workflow that waits so long and misses its wake-up is stuck.
FOR_EVER = 86400
BRIEFLY = 0.3
APPROVED = ("before the job", "beside the wait", "twice", "later", "after a rollback")
RACED = "beside the timeout"
FATES = (*APPROVED, RACED, "never", "cancelled")
PAID = ["reserve", "charge"]
UNDONE = [*PAID, "refund money", "release stock"]


class Orders:
    """Each order is one workflow, and its fate says when its event comes."""

    def __init__(self, total):
        sql(SET_UP)
        self._total, self._chance = total, random.Random(0)
        self._fates, self._later = [], []

    def add_up_to(self, share):
        """Start more workflows, until this share of all has been started."""
        self.settle()
        while (order := len(self._fates)) < round(self._total * share):
            self._fates.append(self._chance.choice(FATES))
            self._start(order, self._fates[order])

    def settle(self):
        """Approve or cancel the orders that were left for later. Most are waiting by now."""
        while self._later:
            order, job = self._later.pop()
            if self._fates[order] == "cancelled":
                actions.cancel(job)
            else:
                _send(order, "ann")

    def _start(self, order, fate):
        if fate == "before the job":
            _send(order, "ann")
        patience = BRIEFLY if fate in {RACED, "never"} else FOR_EVER
        job = fulfil.enqueue(order, patience, _parcels(order))
        if fate in {"beside the wait", "twice"}:
            approve.enqueue(order, "ann")
        if fate == "twice":
            approve.enqueue(order, "bob")
        if fate == RACED:
            approve.using(delay=self._chance.uniform(0, 3 * BRIEFLY)).enqueue(order, "ann")
        if fate == "after a rollback":
            _send(order, "nobody", commit=False)
        if fate in {"later", "after a rollback", "cancelled"}:
            self._later.append((order, job))

    def summary(self):
        states = _states()
        raced = [states.get(n) for n, fate in enumerate(self._fates) if fate == RACED]
        return (
            f"{len(states):,} workflows: {dict(Counter(states.values()))}. Of the events that "
            f"raced with a timeout, {raced.count('done')} won and {raced.count('cancelled')} lost."
        )

    def check(self):
        trails, senders, states = defaultdict(list), defaultdict(list), _states()
        for order, what in sql("SELECT order_id, what FROM trail ORDER BY id"):
            trails[order].append(what)
        for order, sender in sql("SELECT order_id, sender FROM first_send"):
            senders[order].append(sender)
        found = Counter()
        for order, fate in enumerate(self._fates):
            trail, state, sent = trails[order], states.get(order), senders[order]
            twice = {what for what, count in Counter(trail).items() if count > 1}
            found["workflow effects that happened twice"] += len(twice - set(UNDONE[2:]))
            found["undos that happened twice"] += len(twice & set(UNDONE[2:]))
            found["events without exactly one first send"] += len(sent) != (
                fate in {*APPROVED, RACED}
            )
            found["workflows that are stuck or dead"] += state not in {"done", "cancelled"}
            if (state, _children_sorted(trail)) not in _right_ends(order, fate, sent):
                found["workflows with a wrong end or trail"] += 1
                print(f"order {order}, approved {fate} by {sent}, is {state}: {trail}")
        return {"workflows with a wrong end or trail": 0, **found}


def _send(order, by, *, commit=True):
    with transaction.atomic():
        approve_now(order, by)
        transaction.set_rollback(not commit)


def _parcels(order):
    return order % 3  # A third of the fan-outs are empty.


def _states():
    rows = Job.objects.filter(name=fulfil.name).values_list("args", "state")
    return {args[0]: state for args, state in rows}


def _children_sorted(trail):
    """Children run in any order, but all of them between the same two steps."""
    return [*trail[:3], *sorted(trail[3:-1]), *trail[3:][-1:]]


def _right_ends(order, fate, senders):
    parcels = list(range(_parcels(order)))
    approved = [f"approved by {sender}" for sender in senders]
    done = ("done", [*PAID, *approved, *(f"ship {n}" for n in parcels), f"shipped {parcels}"])
    undone = ("cancelled", UNDONE)
    if fate in APPROVED:
        return [done]
    if fate == "cancelled":  # It may not have got as far as its wait.
        return [undone, ("cancelled", ["reserve", "release stock"]), ("cancelled", [])]
    return [undone] if fate == "never" else [done, undone]
