"""A job that is not started in time ends cancelled, wherever it waits."""

from datetime import timedelta

import pytest
from django.utils import timezone

from django_leasejobs import Retry, actions, batch, job
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.monitoring import why
from django_leasejobs.store import expire, leases, poll
from django_leasejobs.store.outcomes import Released
from django_leasejobs.testing import drain
from tests.store.helpers import DEAD, RETRY, backdate, record, succeed, take
from tests.support.console import ROOT, operator, words
from tests.support.states import fresh
from tests.testapp.jobs.basics import keyed, noop
from tests.testapp.jobs.chaos import limited_credit

pytestmark = pytest.mark.django_db

perishable = noop.using(expires=60)


def test_a_duration_counts_from_the_enqueue_and_a_datetime_is_taken_as_it_is():
    stored = fresh(perishable.using(delay=30).enqueue())
    assert stored.expires_at - stored.enqueued_at == timedelta(seconds=60)
    at = timezone.now() + timedelta(days=1)
    assert noop.using(expires=at).enqueue_many([{}]) == 1
    assert Job.objects.latest("id").expires_at == at
    with pytest.raises(InvalidOption, match="naive"):
        noop.using(expires=at.replace(tzinfo=None))


def test_it_expires_in_a_paused_queue_under_a_limit_and_before_it_is_due():
    actions.pause("default")
    calls = [
        perishable.bind(),
        perishable.using(delay=30).bind(),
        limited_credit.using(expires=60).bind(""),
    ]
    late, in_time = [call.enqueue() for call in calls], perishable.enqueue()
    for stored in late:
        backdate(stored.pk, "expires_at")
        assert why(stored)[0].code == "expires"
    assert poll.find_work().chores["expire_jobs"] < 0
    assert drain() == 0
    assert [fresh(stored).state for stored in (*late, in_time)] == ["cancelled"] * 3 + ["ready"]
    assert "because it expired" in why(late[0])[0].text
    page = words(operator().get(f"{ROOT}job/{late[0].pk}/change/", follow=True))
    assert "because it expired" in page
    assert "Expires" in page


def test_a_job_that_someone_cancelled_is_not_said_to_have_expired():
    actions.cancel(stored := perishable.enqueue())
    assert "expired" not in why(stored)[0].text


def test_a_job_that_was_claimed_in_time_cannot_start_late():
    stored = keyed.using(expires=60).enqueue(1)
    [claim] = take()
    backdate(stored.pk, "expires_at")
    assert claim.start_pending
    assert not leases.start(claim.lease)
    record(claim, Released(started=False))
    stored = fresh(stored)
    assert (stored.state, stored.attempts, stored.key_held) == ("cancelled", 0, False)


def test_an_attempt_that_has_started_may_succeed_or_die_but_not_start_again():
    stored = [perishable.enqueue() for _ in range(3)]
    claims = take()
    for claim in claims:
        assert leases.start(claim.lease)
        backdate(claim.id, "expires_at")
    assert expire.expire(9) == []
    succeed(claims[0])
    record(claims[1], DEAD)
    record(claims[2], RETRY)
    assert [fresh(each).state for each in stored] == ["done", "dead", "cancelled"]
    assert "before it could start again" in why(stored[2])[0].text
    assert actions.replay(DeadLetter.objects.all()) == drain() == 1
    assert (fresh(stored[1]).state, fresh(stored[1]).expires_at) == ("done", None)


@pytest.mark.parametrize("noticed", [True, False])
def test_its_key_is_free_from_the_moment_that_it_expires(noticed, events):
    first = keyed.using(expires=60).enqueue(1)
    assert keyed.enqueue(1).duplicate
    backdate(first.pk, "expires_at")
    if noticed:
        assert [job.name for job in expire.expire(9)] == [keyed.name]
    assert not keyed.enqueue(1).duplicate
    assert drain() == 1


def test_a_later_drain_expires_what_has_waited_and_not_what_it_enqueues():
    @job
    def parent():
        perishable.enqueue()

    waited, _ = perishable.enqueue(), parent.enqueue()
    assert drain(now=3600) == 2
    assert fresh(waited).state == "cancelled"


def test_a_retry_that_is_due_too_late_says_so_and_does_not_run():
    @job(expires=60)
    def busy():
        raise Retry(120)

    stored = busy.enqueue()
    with pytest.raises(Retry):
        drain()
    assert [reason.code for reason in why(stored)][:2] == ["expires", "not_due"]
    assert drain(now=200) == 0


def test_a_batch_counts_an_expired_member_as_cancelled(events):
    with batch(on_success=noop.bind(), on_finish=keyed.using(expires=60).bind(1)) as members:
        backdate(members.add(perishable.bind()).pk, "expires_at")
    assert drain() == 1
    assert Job.objects.get(state="done", expires_at__isnull=False).name == keyed.name


def test_a_job_that_expires_leaves_its_line():
    @job(ordered_by="all")
    def post(number):
        return number

    first, second, third = (post.using(expires=60, delay=d).enqueue(d) for d in (30, 0, 0))
    assert drain() == 0
    backdate(first.pk, "expires_at")
    backdate(second.pk, "expires_at")
    assert (drain(), fresh(third).state) == (1, "done")
