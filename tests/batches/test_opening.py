"""What a `with batch()` block stores."""

import subprocess
import sys
from contextlib import suppress

import pytest
from django.db import connection, transaction

from django_leasejobs import actions, batch
from django_leasejobs.exceptions import InvalidArguments, InvalidOption, JobTimeout
from django_leasejobs.models import Batch, Job
from django_leasejobs.testing import drain, run_twice
from tests.batches.helpers import callbacks, counts, jobs_of, make, prune_everything, settle_fully
from tests.store.helpers import Elsewhere
from tests.testapp.jobs import basics, fanout

pytestmark = pytest.mark.django_db


def test_members_of_several_handlers_keep_their_own_options():
    with batch() as members:
        first = members.add(fanout.member.using(queue="slow", priority=3).bind(1))
        outsider = basics.noop.enqueue()
        assert members.add_many(fanout.limited, [{"n": 1}, {"n": 2}]) == 2
        members.add(basics.noop.using(delay=60))
    stored = Batch.objects.get()
    assert (stored.pk, stored.total, stored.name) == (members.id, 4, fanout.member.name)
    assert (first.queue, first.priority, first.batch_id) == ("slow", 3, stored.pk)
    states = stored.jobs().order_by("pk").values_list("state", flat=True)
    assert list(states) == ["ready", "blocked", "blocked", "scheduled"]
    assert outsider not in stored.jobs()


def test_an_exception_in_the_block_stores_nothing_and_leaves_the_key_free():
    def fail():
        with batch(key="k", on_finish=fanout.finished) as members:
            members.add(fanout.member.bind())
            members.add_many(fanout.member, [{"n": 1}])
            raise OSError

    with pytest.raises(OSError):  # noqa: PT011
        fail()
    assert (Batch.objects.count(), Job.objects.count()) == (0, 0)
    assert make(1, key="k").total == 1


def test_members_that_were_rolled_back_inside_the_block_are_not_counted():
    with batch() as members:
        members.add(fanout.member.bind())
        with suppress(OSError), transaction.atomic():
            members.add(fanout.member.bind())
            raise OSError
        with pytest.raises(InvalidArguments, match="item 2"):
            members.add_many(fanout.member, [{"n": 1}, {"m": 2}])
    assert counts(Batch.objects.get()) == (1, 0, 0, 0)


def test_a_member_whose_key_is_taken_is_counted_and_not_waited_for():
    holder = basics.keyed.using(delay=3600).enqueue(1)
    with batch(on_success=fanout.succeeded) as members:
        found = members.add(basics.keyed.bind(1))
        keyed = fanout.member.using(key="same")
        assert members.add_many(keyed, [{"n": 1}, {"n": 2}, {"n": 3}]) == 1
    assert (found.pk, found.duplicate, found.batch_id) == (holder.pk, True, None)
    drain()
    result = jobs_of(fanout.succeeded).get().result
    assert (result["total"], result["done"], result["duplicates"]) == (1, 1, 3)


def test_a_batch_whose_key_is_taken_adds_nothing_and_reads_nothing():
    first, calls = make(2, key=2027), iter([{"n": 1}])
    with batch(key="2027", on_finish=fanout.finished) as again:
        assert (again.id, again.duplicate) == (first.pk, True)
        assert again.add(fanout.member.bind()) is None
        assert again.add_many(fanout.member, calls) == 0
    drain()
    assert list(calls) == [{"n": 1}]
    assert (Batch.objects.get().total, callbacks()) == (2, (1, 1))


def test_outside_a_job_batches_without_a_key_are_separate():
    assert make(1).pk != make(1).pk


def test_a_rerun_adds_no_second_batch_but_another_job_does():
    run_twice(fanout.two_batches)
    drain()
    assert [job.args for job in jobs_of(fanout.succeeded)] == [["a"], ["b"]]
    assert jobs_of(fanout.member).count() == 2
    run_twice(fanout.two_batches)
    assert Batch.objects.count() == 4


def test_a_batch_is_kept_for_as_long_as_its_parent_may_run_again():
    parent = basics.give_up.enqueue()
    stored = make()
    Batch.objects.update(parent_job_id=parent.pk)
    for step in (settle_fully, lambda: drain(follow_retries=True)):
        step()
        prune_everything()
        assert Batch.objects.get(pk=stored.pk).state == "succeeded"
    actions.discard(parent.dead_letters.all())
    settle_fully()
    prune_everything()
    assert not Batch.objects.exists()


def test_a_job_that_resumes_from_a_checkpoint_is_warned_about_the_default_key(caplog):
    job = run_twice(fanout.pages)
    assert Batch.objects.get().parent_job_id == job.pk
    assert "should give each batch a key" in caplog.text


def test_a_handler_that_stops_early_stores_no_half_batch():
    job = fanout.stops_early.enqueue()
    with pytest.raises(JobTimeout):
        drain()
    assert Job.objects.get(pk=job.pk).failures == 1
    assert (Batch.objects.count(), jobs_of(fanout.member).count()) == (0, 0)


def test_adding_one_by_one_leaves_nothing_behind_for_each_member():
    with batch() as members:
        members.add(fanout.member.bind())
        hooks = len(connection.run_on_commit)
        for n in range(20):
            members.add(fanout.member.bind(n))
        assert len(connection.run_on_commit) == hooks


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"on_success": print}, r"on_success: It must be handler.bind\(...\)"),
        ({"on_finish": "reports.send"}, "on_finish: It must be"),
        ({"on_finish": fanout.keyed_report}, "on_finish: .*missing a required argument"),
        ({"key": ""}, "batch's key is empty"),
        ({"key": "a\0"}, "NUL"),
        ({"key": "x" * 1001}, "longer than 1000 bytes"),
    ],
)
def test_a_bad_option_is_refused_at_the_call(options, message):
    with pytest.raises(InvalidOption, match=message):
        batch(**options)


def test_misuse_is_refused_with_the_way_out():
    with pytest.raises(RuntimeError, match="only inside its `with"):
        batch().add(fanout.member.bind())
    with batch() as members:
        with pytest.raises(InvalidArguments, match=r"handler.bind\(...\)"):
            members.add(fanout.member(1))
        with pytest.raises(InvalidArguments, match="a function under @job"):
            members.add_many(fanout.member.bind(), [{}])
        with pytest.raises(RuntimeError, match="only the thread that opened it"):
            Elsewhere(lambda: members.add(fanout.member.bind())).result()
    with pytest.raises(RuntimeError, match="only inside its `with"):
        members.add_many(fanout.member, [{}])
    with pytest.raises(RuntimeError, match="opened only once"), members:
        pass
    assert not Job.objects.exists()


def test_batch_can_be_imported_before_django_is_set_up():
    code = "from django_leasejobs import batch; from django_leasejobs.batches import BatchCounts"
    subprocess.run([sys.executable, "-c", code], env={}, check=True)
