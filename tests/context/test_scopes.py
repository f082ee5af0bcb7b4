"""Keys and limits are private to a scope, and operators see the scope."""

import json
from io import StringIO

import pytest
from django.core import serializers
from django.core.management import call_command

from django_leasejobs import actions, batch
from django_leasejobs.models import Batch, DeadLetter, Job, Schedule
from django_leasejobs.monitoring import why
from django_leasejobs.testing import drain
from tests.support.console import ROOT, VIEW, kill, lease, operator, staff, words
from tests.testapp.context import api_token, having, tenant
from tests.testapp.jobs import scoped

pytestmark = pytest.mark.django_db


def in_each(action, scopes=("acme", "bolt", None, "acme")):
    found = []
    for scope in scopes:
        with having(tenant, scope):
            found.append(action())
    return found


def command(*arguments):
    call_command("leasejobs", *map(str, arguments), stdout=(out := StringIO()))
    return out.getvalue()


def test_a_key_is_private_to_its_scope_and_reads_as_it_was_written():
    jobs = in_each(lambda: scoped.bill.enqueue(7))
    assert [job.duplicate for job in jobs] == [False, False, False, True]
    assert [job.key for job in jobs] == ["7"] * 4
    assert in_each(lambda: scoped.bill.enqueue_many([{"invoice": 7}, {"invoice": 8}])) == [
        1,
        1,
        1,
        0,
    ]
    assert Job.objects.filter(key="7").count() == Job.objects.filter(key__in=["8"]).count() == 3
    assert Job.objects.get(key=jobs[0].key, scope="bolt") == jobs[1]
    assert set(Job.objects.values_list("key", flat=True)) == {"7", "8"}


def test_no_key_without_a_scope_can_stand_for_a_scopes_key():
    in_each(lambda: scoped.bill.enqueue(7), ["acme"])
    job = scoped.bill.enqueue("\x1facme\x1f7")
    assert (job.duplicate, Job.objects.get(pk=job.pk).key) == (False, "\x1facme\x1f7")


def test_a_dump_keeps_the_scope_of_a_key():
    in_each(lambda: scoped.bill.enqueue(7))
    dump = serializers.serialize("json", Job.objects.all())
    Job.objects.all().delete()
    for row in serializers.deserialize("json", dump):
        row.save()
    assert all(job.duplicate for job in in_each(lambda: scoped.bill.enqueue(7)))


def test_keys_of_batches_and_of_once_are_private():
    def open_batch():
        with batch("import") as members:
            return members.duplicate

    assert in_each(open_batch) == [False, False, False, True]
    assert [row.key for row in Batch.objects.filter(key="import")] == ["import"] * 3
    in_each(scoped.first_time.enqueue)
    drain()
    assert [job.result for job in Job.objects.order_by("pk")] == [True, True, True, False]


def test_an_edited_job_opens_its_scoped_batch_anew():
    in_each(lambda: scoped.fan_out.enqueue(fail=True), ["acme"])
    drain(follow_retries=True)
    actions.replay(DeadLetter.objects.all(), kwargs={"fail": False})
    drain()
    assert Batch.objects.count() == 2


def test_a_limit_by_value_is_private_and_a_plain_limit_is_not():
    def held(enqueue):
        first, *others = in_each(enqueue, ["acme", "acme", "bolt"])
        lease(first)
        return [[r.text for r in why(job) if r.code == "limit"] for job in others]

    keys = iter("abc")
    same, other = held(lambda: scoped.bill.using(key=next(keys)).enqueue(7))
    assert "bill 7 (in the scope acme)” lets 1 run" in same[0]
    assert other == []
    assert all(held(scoped.alone.enqueue))
    assert drain() == 1
    assert Job.objects.get(state="done").scope == "bolt"


def test_the_command_line_names_and_selects_the_scope():
    acme, _ = (kill(job).job for job in in_each(scoped.look.enqueue, ["acme", "bolt"]))
    assert "of the scope “acme” is dead" in command("why", acme.pk)
    assert json.loads(command("why", acme.pk, "--json"))["scope"] == "acme"
    assert "Replayed 1 job." in command("replay", "--scope", "acme")
    assert DeadLetter.objects.open().get().job.scope == "bolt"


def test_the_admin_shows_and_filters_by_scope():
    acme, bolt = in_each(lambda: scoped.bill.enqueue("inv-7"), ["<acme>", "bolt"])
    kill(acme), kill(bolt)
    client = staff(*VIEW)
    for page in ("job", "deadletter"):
        for query in ({}, {"q": "inv-7"}):
            text = words(client.get(f"{ROOT}{page}/", {"scope": "<acme>"} | query))
            assert ("in <acme>" in text, "in bolt" in text) == (True, False)
    response = client.get(f"{ROOT}job/{acme.pk}/change/")
    assert "Scope <acme>" in words(response)
    assert b"\x1f" not in response.content


def test_the_admin_masks_what_was_captured():
    secret = "Zq1Zq2Zq3Zq4"
    with having(api_token, secret):
        job = scoped.look.enqueue()
        row = Schedule.objects.create(name="s", handler=scoped.look.name, every=60)
    letter = kill(job, f"ValueError: {secret} was refused")
    details = [
        f"job/{job.pk}/change/",
        f"deadletter/{letter.pk}/change/",
        f"schedule/{row.pk}/change/",
    ]
    viewer, editor = staff(*VIEW), operator()
    for page in (*details, "deadletter/", "deadletter/?cause=zero"):
        assert "Zq" not in words(viewer.get(ROOT + page))
    for page in details:
        assert f'api_token "{secret}"' in words(editor.get(ROOT + page))
