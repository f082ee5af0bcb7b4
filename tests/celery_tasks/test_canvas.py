"""Chains, groups and chords are exact, although a task can run twice, die and be replayed."""

import time
from datetime import timedelta

import pytest
from celery import chain, chord, group
from celery.exceptions import ChordError, TaskRevokedError
from celery.result import GroupResult, result_from_tuple
from django.apps import apps
from django.contrib import admin
from django.db import connection
from django.utils import timezone, translation

from django_leasejobs import actions
from django_leasejobs.exceptions import InvalidArguments
from django_leasejobs.models import Chord, ChordPart, DeadLetter, Job
from django_leasejobs.store import prune
from django_leasejobs.testing import drain
from tests.testapp import celery_app as shop
from tests.testapp.celery_app import add, app, broken, calls, echo, fragile, taken_over, total

# Each canvas has the given signature, which returns 1, somewhere inside it.
CANVASES = {
    "link": (lambda one: one.set(link=[echo.s()]), 1),
    "chain": (lambda one: add.s(0, 0) | one.set(immutable=True) | add.s(2) | echo.s(), 3),
    "chord": (lambda one: chord([add.s(1, 1), one], total.s()), 3),
    "chain in a chord": (lambda one: chord([one | add.s(1), add.s(2, 2)], total.s()), 6),
    "chord in a chain": (lambda one: one | group(add.s(1), add.s(2)) | total.s(), 5),
    "chord in a chord": (
        lambda one: chord([chord([one, add.s(1, 1)], total.s()), add.s(2, 2)], total.s()),
        7,
    ),
    "two chords": (
        lambda one: group(one, add.s(1, 1)) | total.s() | group(add.s(1), add.s(2)) | total.s(),
        9,
    ),
    "replacement": (
        lambda one: chord([shop.replaced.s(one | add.s(1)), add.s(2, 2)], total.s()),
        6,
    ),
}
each_canvas = pytest.mark.parametrize(("make", "expected"), CANVASES.values(), ids=CANVASES)


def run():
    drain(follow_retries=True)


def state(result):
    """An AsyncResult remembers a state that is ready, so ask with a new one."""
    return app.AsyncResult(result.id).state


def ran_once_each():
    tasks = Job.objects.exclude(task_id=None).values_list("task_id", "name")
    return len(tasks) == len(set(tasks)) and not Job.objects.exclude(state="done").exists()


@each_canvas
def test_a_task_that_runs_twice_moves_its_canvas_on_once(make, expected):
    result = make(taken_over.s(1)).delay()
    run()
    assert calls.count(("ran", 1)) == 2
    assert result.get() == expected
    assert ran_once_each()
    assert not ChordPart.objects.exists()


@each_canvas
def test_a_dead_member_fails_its_canvas_until_it_is_replayed(make, expected):
    broken.add(1)
    result = make(fragile.s(1)).delay()
    for _ in range(2):
        run()
        with pytest.raises((ValueError, ChordError), match="1 is broken"):
            app.AsyncResult(result.id).get()
        assert calls == []
        actions.replay(DeadLetter.objects.filter(job__state="dead"))
        assert state(result) == "PENDING"
    broken.clear()
    run()
    assert app.AsyncResult(result.id).get() == expected
    assert ran_once_each()


def pair():
    return group(add.s(1), add.s(2))


# What follows a task that returns 1, and the result of it.
ENDINGS = {
    "group": (lambda one: one | pair(), [2, 3]),
    "chain in a group": (lambda one: one | group(add.s(1) | add.s(1), add.s(3)), [3, 4]),
    "group in a group": (lambda one: one | group(group(add.s(1), add.s(1)), add.s(3)), [2, 2, 4]),
    "chord in a group": (lambda one: one | group(pair() | total.s(), add.s(3)), [5, 4]),
    "header": (lambda one: one | pair() | total.s(), 5),
    "group after a chord": (lambda one: one | pair() | total.s() | pair(), [6, 7]),
    "group after its chord": (lambda one: group(one, add.s(1, 1)) | total.s() | pair(), [4, 5]),
    "group in a chord": (lambda one: chord([one | pair(), add.s(2, 2)], echo.s()), [[2, 3], 4]),
    "chord in a chord": (
        lambda one: chord([one | pair() | total.s(), add.s(2, 2)], total.s()),
        9,
    ),
    "group as its body": (
        lambda one: chord([one, add.s(1, 1)], group(total.s() | add.s(1), total.s())),
        [4, 3],
    ),
}


@pytest.mark.parametrize(("make", "expected"), ENDINGS.values(), ids=ENDINGS)
def test_a_failure_reaches_every_task_after_it_until_it_is_replayed(make, expected):
    broken.add(1)
    result = make(fragile.s(1)).delay()
    ids = result.as_tuple()
    run()
    with pytest.raises((ValueError, ChordError), match="1 is broken"):
        result.get()
    assert "PENDING" not in states_in(result_from_tuple(ids, app))
    broken.clear()
    actions.replay(DeadLetter.objects.all())
    run()
    assert result_from_tuple(ids, app).get() == expected
    assert ran_once_each()


def states_in(result):
    if result is None:
        return set()
    own = map(states_in, result.results) if isinstance(result, GroupResult) else [{result.state}]
    return states_in(result.parent).union(*own)


def test_a_chord_waits_for_its_last_member_and_keeps_the_headers_order():
    result = chord([add.s(1, 0).set(countdown=60), add.s(2, 0)], total.s()).delay()
    drain()
    assert (calls, result.state) == ([], "PENDING")
    drain(advance=90)
    assert (calls, result.get()) == ([[1, 2]], 3)


def test_a_chord_waits_for_every_dead_member():
    broken.update([1, 2])
    result = chord([fragile.s(1), fragile.s(2)], total.s()).delay()
    run()
    broken.clear()
    for letter, seen in zip(DeadLetter.objects.order_by("pk"), ["FAILURE", "SUCCESS"], strict=True):
        actions.replay([letter])
        run()
        assert state(result) == seen
    assert calls == [[1, 2]]


def test_a_header_may_be_a_generator_or_grow_while_it_runs():
    result = chord((shop.adding.s(n) for n in (1, 2)), total.s()).delay()
    run()
    assert (result.get(), calls[-1]) == (33, [1, 10, 2, 20])


def test_a_retry_keeps_its_place_in_the_canvas():
    result = chord([shop.retrying.s(0, 2) | add.s(1), add.s(1, 1)], total.s()).delay()
    run()
    assert result.get() == 5


def test_errbacks_of_both_styles_are_called_when_a_task_dies():
    broken.add(1)
    result = fragile.apply_async([1], link_error=[shop.errback.s(), shop.inline_errback.s()])
    run()
    assert calls == [("errback", "ValueError"), ("errback", result.id)]


def test_a_chords_errback_is_called_once_however_often_members_die():
    broken.update([1, 2])
    chord([fragile.s(1), fragile.s(2)], total.s().on_error(shop.inline_errback.s())).delay()
    run()
    actions.replay(DeadLetter.objects.all())
    run()
    assert calls == [("errback", "ChordError")]


def test_a_cancelled_member_ends_the_wait_for_its_canvas():
    in_chord = chord([add.s(1, 1), fragile.s(1)], total.s()).delay()
    in_chain = chain(fragile.s(1), echo.s()).delay()
    actions.cancel(Job.objects.filter(name="shop.fragile"))
    run()
    with pytest.raises(ChordError, match="TaskRevokedError"):
        app.AsyncResult(in_chord.id).get()
    with pytest.raises(TaskRevokedError):
        in_chain.get()


@pytest.mark.parametrize("member", [shop.ignoring.s(None), shop.ignoring.s(None) | echo.s()])
def test_a_member_that_raises_ignore_fails_its_chord_instead_of_hanging_it(member):
    result = chord([add.s(1, 1), member.clone()], total.s()).delay()
    run()
    with pytest.raises(ChordError, match="Ignore"):
        result.get()


def test_a_member_that_stores_its_own_success_counts():
    result = chord([add.s(1, 1), shop.ignoring.s("SUCCESS")], echo.s()).delay()
    run()
    assert result.get() == [2, {"why": "skipped"}]


def test_a_successor_that_cannot_be_sent_leaves_a_dead_letter_and_nothing_half_done(settings):
    settings.LEASEJOBS = settings.LEASEJOBS | {"MAX_PAYLOAD": 3000}
    result = chord([echo.s("x" * 1600), echo.s("y" * 1600)], echo.s()).delay()
    with pytest.raises(InvalidArguments, match="MAX_PAYLOAD"):
        drain()
    assert state(result) == "FAILURE"
    settings.LEASEJOBS = settings.LEASEJOBS | {"MAX_PAYLOAD": 9000}
    actions.replay(DeadLetter.objects.all())
    run()
    assert app.AsyncResult(result.id).get() == ["x" * 1600, "y" * 1600]


def test_a_canvas_and_its_retries_inherit_what_middleware_captured(settings):
    middleware = ["django_leasejobs.contrib.locale.LocaleMiddleware"]
    settings.LEASEJOBS = settings.LEASEJOBS | {"MIDDLEWARE": middleware}
    with translation.override("de"):
        result = chord([shop.retrying.s(0, 1), add.s(1, 1)], shop.language.si()).delay()
    run()
    assert result.get() == "de"


def test_pruning_spares_a_chord_that_can_still_complete():
    broken.add(1)
    chord([add.s(1, 1), add.s(2, 2)], total.s()).delay()
    chord([add.s(1, 1), fragile.s(1)], total.s()).delay()
    run()
    Chord.objects.update(changed_at=timezone.now() - timedelta(hours=1))
    prune.prune_records(60, 10)
    assert (Chord.objects.get().fired, ChordPart.objects.count()) == (False, 2)
    DeadLetter.objects.get().job.delete()
    prune.prune_records(60, 10)
    assert (Chord.objects.count(), ChordPart.objects.count()) == (0, 0)


@pytest.fixture
def django_celery_results(settings, monkeypatch):
    """Make that app the result backend. Its tables end with the test's transaction."""
    settings.INSTALLED_APPS = [*settings.INSTALLED_APPS, "django_celery_results"]
    from django_celery_results.backends import DatabaseBackend

    models = list(apps.get_app_config("django_celery_results").get_models())
    # The admin has looked for models again, and the end of the override would not undo that.
    admin.site.unregister(list(filter(admin.site.is_registered, models)))
    with connection.schema_editor() as editor:
        for model in models:
            editor.create_model(model)
    backend = DatabaseBackend(app)
    backend.thread_safe = True
    monkeypatch.setattr(app, "_backend_cache", backend)
    return backend


@pytest.mark.postgres
@each_canvas
def test_the_same_holds_with_django_celery_results(django_celery_results, make, expected):
    broken.add(1)
    twice, replayed = make(taken_over.s(1)).delay(), make(fragile.s(1)).delay()
    run()
    assert (twice.get(), state(replayed)) == (expected, "FAILURE")
    broken.clear()
    actions.replay(DeadLetter.objects.all())
    run()
    assert app.AsyncResult(replayed.id).get() == expected
    assert django_celery_results.TaskModel.objects.get(task_id=replayed.id).status == "SUCCESS"
    assert ran_once_each()


def test_waiting_for_a_chord_raises_its_members_own_error(monkeypatch):
    broken.add(1)
    result = chord([fragile.s(1), add.s(1, 1)], total.s()).delay()
    monkeypatch.setattr(time, "sleep", lambda seconds: run())
    with pytest.raises(ValueError, match="1 is broken"):
        result.get(timeout=60)
