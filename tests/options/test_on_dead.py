"""Each death enqueues its `on_dead` handler once, with the dead letter."""

import pytest
from django.db import IntegrityError, connection

from django_leasejobs import actions, current_job, job, signals
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.monitoring import why
from django_leasejobs.store import finish, leases, set_aside
from django_leasejobs.testing import drain
from tests.options.tenants import tenant
from tests.store.helpers import DEAD, ERROR, RETRY, backdate, kill, record, sql, take
from tests.support.console import ROOT, operator, words
from tests.support.states import fresh
from tests.testapp.jobs.basics import noop
from tests.testapp.jobs.options import doomed, mourn, reindex

pytestmark = pytest.mark.django_db


def mourned():
    return [args for (args,) in mourners().values_list("args")]


def mourners():
    return Job.objects.filter(name=mourn.name).order_by("id")


def test_a_death_enqueues_the_handler_with_its_own_options_and_says_so():
    dead, heard = doomed.enqueue(), []

    def receiver(job, **kwargs):
        heard.append(job.id)

    signals.job_enqueued.connect(receiver)
    try:
        assert drain(follow_retries=True) == 2
    finally:
        signals.job_enqueued.disconnect(receiver)
    [mourner] = mourners()
    assert (mourner.result, mourner.queue, mourner.priority) == (dead.pk, "mourners", 3)
    assert heard == [mourner.pk]
    assert why(dead)[0].job_ids == (mourner.pk,)
    page = words(operator().get(f"{ROOT}job/{dead.pk}/change/", follow=True))
    assert f"enqueued as #{mourner.pk}" in page
    assert "If it dies" in page


def test_each_death_counts_once_however_often_it_is_sent():
    first, plain, second = doomed.enqueue(), noop.enqueue(), doomed.enqueue()
    deaths = [(claim, DEAD) for claim in take()]
    finish.record(deaths)
    finish.record(deaths)
    assert mourned() == [[first.pk], [second.pk]]
    actions.replay(first.dead_letters.all())
    finish.record(deaths)
    kill(first)
    assert mourned() == [[first.pk], [second.pk], [first.pk]]
    letters = DeadLetter.objects.exclude(job=plain)
    noted = {letter.on_dead_job_id: [letter.job_id] for letter in letters}
    assert noted == dict(mourners().values_list("id", "args"))


def test_a_retry_a_cancellation_and_a_lost_lease_are_no_death():
    stored = doomed.enqueue()
    record(*take(), RETRY)
    [stale] = take()
    backdate(stored.pk, "leased_until")
    [taken_over] = leases.take_over(leases.expired(9), 30)
    record(stale, DEAD)
    actions.cancel(stored)
    record(taken_over, DEAD)
    assert (fresh(stored).state, mourned()) == ("cancelled", [])


def test_a_worker_that_takes_over_or_sets_aside_enqueues_it_too():
    lost = doomed.enqueue()
    take()
    backdate(lost.pk, "leased_until")
    record(*leases.take_over(leases.expired(9), 30), DEAD)
    refused = doomed.enqueue()
    claim, _ = set_aside.describe(refused.pk)
    assert [set_aside.set_aside(claim, ERROR, None) for _ in range(2)] == [True, False]
    assert mourned() == [[lost.pk], [refused.pk]]


def test_there_is_no_dead_letter_without_its_job():
    if connection.vendor == "sqlite":
        sql("""CREATE TRIGGER refuse BEFORE INSERT ON leasejobs_job WHEN NEW.queue = 'mourners'
               BEGIN SELECT RAISE(ABORT, 'No.'); END""")
    else:
        sql("ALTER TABLE leasejobs_job ADD CHECK (queue <> 'mourners')")
    stored = doomed.enqueue()
    with pytest.raises(IntegrityError):
        record(*take(), DEAD)
    assert (fresh(stored).state, DeadLetter.objects.count()) == ("leased", 0)


def test_it_runs_in_the_dead_jobs_context_and_scope_and_under_its_own_limit(settings):
    settings.LEASEJOBS = {
        "CONTEXT_VARS": ["tests.options.tenants.tenant"],
        "MIDDLEWARE": ["tests.options.tenants.Tenants"],
    }

    @job(max_running=1, limit_by="{job_id}")
    def alert(job_id):
        return [tenant.get(), current_job().attempt]

    @job(max_attempts=1, on_dead=alert)
    def fail():
        raise KeyError

    token = tenant.set("acme")
    dead = fail.enqueue()
    tenant.reset(token)
    drain(follow_retries=True)
    sent = Job.objects.get(name=alert.name)
    assert (sent.result, sent.scope) == (["acme", 1], "acme")
    assert sent.limit_key.endswith(str(dead.pk))


def test_a_handler_that_could_not_serve_each_death_is_refused():
    @job
    def needs_two(job_id, reason): ...

    with pytest.raises(InvalidOption, match="one positional argument"):
        job(on_dead=needs_two)(lambda: None)
    with pytest.raises(InvalidOption, match="is debounced"):
        job(on_dead=reindex)(lambda: None)
    with pytest.raises(InvalidOption, match="has ordered_by"):
        job(on_dead=job(name="ordered", ordered_by="a")(mourn.func))(lambda: None)
