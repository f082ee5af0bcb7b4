"""A handler's `key`, `ordered_by` and `fair_by` functions never run in the wrong tenant."""

import pytest

from django_leasejobs import GiveUp, actions, job
from django_leasejobs.core import registry
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import DeadLetter, Job, Schedule
from django_leasejobs.testing import drain
from tests.testapp.context import having, request_id, tenant

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_handlers", dict(registry._handlers))


def handler_with(**options):
    @job(name="post", **options)
    def post(number=0):
        raise GiveUp("It failed.")

    return post


def schedule():
    return Schedule.objects.create(name="s", handler="post", every=60)


def test_a_schedules_functions_see_its_context_variables():
    def request():
        return request_id.get()

    handler_with(ordered_by=request, fair_by=request)
    with having(request_id, "maker"):
        row = schedule()
    with having(request_id, "operator"):
        actions.run_schedule(row)
        assert request_id.get() == "operator"
    assert Job.objects.values_list("line", "turn_key").get() == ("maker", "maker")


def test_a_scope_that_follows_from_a_context_variable_is_restored(settings):
    settings.LEASEJOBS = {
        "CONTEXT_VARS": ["tests.testapp.context.tenant"],
        "MIDDLEWARE": ["tests.testapp.context.ScopeOnly"],
    }
    handler_with(fair_by=lambda: tenant.get().upper())
    with having(tenant, "acme"):
        row = schedule()
    actions.run_schedule(row)
    assert Job.objects.values_list("scope", "turn_subkey").get() == ("acme", "ACME")


@pytest.mark.parametrize("option", ["ordered_by", "fair_by"])
def test_a_schedule_does_not_call_a_function_outside_its_scope(option):
    handler_with(**{option: "{number}"})
    with having(tenant, "acme"):
        row = schedule()
    assert actions.run_schedule(row) == 1
    del registry._handlers["post"]
    handler_with(**{option: lambda: tenant.get() or "public"})
    with pytest.raises(InvalidOption, match=f"{option} is a function.*'acme'"):
        actions.run_schedule(row)
    assert Job.objects.count() == 1


def test_an_edited_replay_makes_its_key_in_the_jobs_context_or_not_at_all():
    post = handler_with(key=lambda number: f"{tenant.get()} {request_id.get()} {number}")
    with having(tenant, "acme"), having(request_id, "maker"):
        post.enqueue(1)
    drain(follow_retries=True)
    with having(tenant, "bolt"), pytest.raises(InvalidOption, match=r"key is a function.*'acme'"):
        actions.replay(DeadLetter.objects.all(), args=[2])
    assert Job.objects.get().state == "dead"
    with having(tenant, "acme"):
        actions.replay(DeadLetter.objects.all(), args=[2])
    assert Job.objects.get().key == "acme maker 2"
