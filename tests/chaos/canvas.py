"""Celery's chains and chords, sent between the faults, and what must be true of them afterwards.

A task may run twice, so its jobs are counted. Each result spells out the steps that led to it.
"""

from collections import Counter

from celery import chain, chord, group
from django.db import transaction
from django.db.models import Count

from django_leasejobs import actions
from django_leasejobs.models import DeadLetter, Job
from tests.testapp.celery_chaos import app, append, collect, delegating, errback, fragile, hesitant

from .workload import wait_for_the_end

# Each shape, the result that it must give, and how many jobs it has besides errbacks.
SHAPES = [
    (lambda: chain(append.s([], 1), hesitant.s(2), delegating.s(3), append.s(4)), [1, 2, 3, 4], 5),
    (lambda: chord([append.s([], n) for n in range(5)], collect.s()), [[n] for n in range(5)], 6),
    (
        lambda: chain(
            append.s([], 0),
            group(append.s(1) | append.s(2), hesitant.s(3), delegating.s(4)),
            collect.s(),
            append.s("end"),
        ),
        [[0, 1, 2], [0, 3], [0, 4], "end"],
        8,
    ),
    (
        lambda: chord(
            [chord([append.s([], 1), append.s([], 2)], collect.s()), append.s([], 3)], collect.s()
        ),
        [[[1], [2]], [3]],
        5,
    ),
    (
        lambda: chord([fragile.s([], 1).on_error(errback.s()), append.s([], 2)], collect.s()),
        [[1], [2]],
        3,
    ),
]


class Canvases:
    def __init__(self):
        self._results, self._jobs = {}, 0

    def add_some(self):
        self._replay()
        for build, result, jobs in SHAPES:
            with transaction.atomic():
                self._results[build().delay().id] = result
            self._jobs += jobs

    def finish(self):
        """Call it once the other jobs have ended."""
        self._replay()
        wait_for_the_end()

    def _replay(self):
        actions.replay(DeadLetter.objects.filter(name=fragile.name, closed_at=None))

    def summary(self):
        again = _tasks().filter(attempts__gt=1).exclude(name__in=[fragile.name, hesitant.name])
        return f"{len(self._results)} canvases of {self._jobs} tasks; {again.count()} started again"

    def check(self):
        ends = {task_id: app.AsyncResult(task_id) for task_id in self._results}
        done = {task_id: end.result for task_id, end in ends.items() if end.successful()}
        repeated = _tasks().values("task_id", "name").annotate(n=Count("id")).filter(n__gt=1)
        errbacks = Job.objects.filter(name=errback.name).values_list("args", flat=True)
        called = Counter(task_id for (task_id,) in errbacks)
        deaths = DeadLetter.objects.filter(name=fragile.name).values_list("job__task_id", flat=True)
        return {
            "canvases that are stuck": len(ends) - len(done),
            "canvases with a wrong result": sum(self._results[i] != r for i, r in done.items()),
            "tasks that were enqueued twice": repeated.count(),
            "tasks too many or too few": abs(_tasks().count() - self._jobs),
            "failed tasks without exactly one errback": int(called != Counter(deaths)),
        }


def _tasks():
    return Job.objects.filter(task_id__isnull=False).exclude(name=errback.name)
