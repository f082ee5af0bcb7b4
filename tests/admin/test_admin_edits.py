"""An edited job is the work that its new arguments name."""

import pytest
from django.db import connection

from django_leasejobs import actions
from django_leasejobs.exceptions import InvalidArguments
from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.testing import drain
from tests.store.helpers import Elsewhere, backdate, open_transaction
from tests.support.console import ROOT, hidden_fields, kill, operator, words
from tests.support.states import fresh
from tests.support.waiting import wait_for
from tests.testapp.jobs.basics import noop
from tests.testapp.jobs.edited import IMPORTED, import_rows, mail_invoice, render, ship

pytestmark = pytest.mark.django_db


def edit(letter, **fields):
    client, url = operator(), f"{ROOT}deadletter/edit/{letter.pk}/"
    return words(
        client.post(url, hidden_fields(client.get(url, follow=True)) | fields, follow=True)
    )


def stored():
    return [list(model.objects.order_by("pk").values()) for model in (Job, DeadLetter)]


def test_an_edited_job_takes_the_key_and_the_limit_of_its_new_arguments():
    job = mail_invoice.enqueue(41)
    edit(kill(job), args='[14, "globex"]')
    assert (fresh(job).state, fresh(job).limit_key) == ("blocked", f"{mail_invoice.name} globex")
    assert mail_invoice.enqueue(14).pk == job.pk
    assert not mail_invoice.enqueue(41).duplicate
    drain()
    assert mail_invoice.enqueue(14).pk == job.pk


@pytest.mark.parametrize("name", [mail_invoice.name, "edited.former_name"])
def test_a_key_that_is_held_is_refused_and_its_holder_is_named(name):
    holder, letter = mail_invoice.enqueue(14), kill(mail_invoice.enqueue(41))
    Job.objects.filter(pk=holder.pk).update(name=name)
    before, message = stored(), f"job #{holder.pk} .blocked. holds the key"
    with pytest.raises(InvalidArguments, match=message):
        actions.replay(letter, args=[14])
    assert f"job #{holder.pk} (blocked) holds the key" in edit(letter, args="[14]")
    assert stored() == before


def test_a_key_whose_time_is_up_is_taken():
    holder = mail_invoice.enqueue(14)
    drain()
    backdate(holder.pk, "key_expires_at")
    job = mail_invoice.enqueue(41)
    assert actions.replay(kill(job), args=[14]) == 1
    assert mail_invoice.enqueue(14).pk == job.pk


def test_a_job_that_held_no_key_takes_one_and_arguments_without_a_key_free_it():
    keyless, freed = ship.enqueue({"id": 0, "shop": 1}), render.enqueue("hmoe")
    Job.objects.filter(pk=freed.pk).update(key_held=False)
    actions.replay(kill(keyless), args=[{"id": 7, "shop": 1}])
    actions.replay(kill(freed), args=["home"])
    assert ship.enqueue({"id": 7, "shop": 1}).pk == keyless.pk
    assert render.enqueue("home").pk == freed.pk
    actions.replay(kill(keyless), args=[{"id": 0, "shop": 1}])
    assert (fresh(keyless).key, fresh(keyless).key_held) == (None, False)


def test_a_key_that_the_caller_gave_stays():
    job = mail_invoice.using(key="reminder").enqueue(41)
    actions.replay(kill(job), args=[14])
    assert (fresh(job).key, fresh(job).key_held) == ("reminder", True)


def test_one_refusal_leaves_all_the_letters_open():
    letters = [kill(mail_invoice.enqueue(number)) for number in (1, 2)]
    before = stored()
    with pytest.raises(InvalidArguments, match=f"#{letters[0].job_id} and #{letters[1].job_id}"):
        actions.replay(letters, args=[3])
    assert stored() == before
    assert actions.replay(letters, kwargs={"customer": "globex"}) == 2


@pytest.mark.parametrize(("order", "what"), [('{"shop": 1}', "key"), ('{"id": 1}', "limit")])
def test_a_key_function_that_raises_is_a_form_error(order, what):
    letter = kill(ship.enqueue({"id": 7, "shop": 1}))
    before = stored()
    page = edit(letter, args=f"[{order}]")
    assert f"its {what} cannot be made from these arguments: KeyError(" in page
    assert stored() == before


@pytest.mark.postgres
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("commit", [True, False])
def test_an_edit_waits_for_an_enqueue_of_its_key_that_has_not_committed(commit):
    letter = kill(mail_invoice.enqueue(41))

    def is_waiting():
        with connection.cursor() as cursor:
            cursor.execute("""SELECT count(*) FROM pg_stat_activity
                WHERE datname = current_database() AND wait_event = 'transactionid'""")
            return cursor.fetchone()[0]

    with open_transaction(lambda: mail_invoice.enqueue(14), commit=commit):
        editor = Elsewhere(lambda: actions.replay(letter, args=[14]))
        wait_for(is_waiting)
    editor.join()
    holder = Job.objects.get(key="14", key_held=True)
    if commit:
        with pytest.raises(InvalidArguments, match=f"job #{holder.pk} "):
            editor.result()
        assert DeadLetter.objects.open().get().job.key == "41"
    else:
        assert (editor.result(), holder.pk) == (1, letter.job_id)


@pytest.fixture
def half_imported():
    job = import_rows.enqueue("wrong.csv")
    drain(follow_retries=True)
    Job.objects.filter(pk=job.pk).update(progress_done=6, progress_total=10)
    IMPORTED.clear()
    return DeadLetter.objects.get()


def members_for(path):
    labels = [args[0] for args in Job.objects.filter(name=noop.name).values_list("args", flat=True)]
    return sorted(label.removesuffix(f" {path}") for label in labels if label.endswith(path))


def test_the_form_shows_the_checkpoint_and_the_edited_job_skips_nothing(half_imported):
    form = words(operator().get(f"{ROOT}deadletter/edit/{half_imported.pk}/", follow=True))
    assert "Checkpoint 6 Progress 6 / 10 Batches opened #" in form
    edit(half_imported, args='["right.csv"]')
    job = fresh(half_imported.job)
    assert (job.checkpoint, job.progress_done, job.progress_total) == (None, None, None)
    drain()
    assert [("right.csv", row) for row in range(10)] == IMPORTED
    assert members_for("right.csv") == ["by id", "keyless"]


def test_the_form_can_keep_what_was_done(half_imported):
    edit(half_imported, args='["moved.csv"]', keep_progress="on")
    drain()
    assert [("moved.csv", row) for row in range(6, 10)] == IMPORTED
    assert members_for("moved.csv") == []


@pytest.mark.parametrize(
    ("given", "checkpoint", "batches"),
    [
        ({}, 6, 3),
        ({"args": [], "kwargs": {"path": "wrong.csv"}}, 6, 3),
        ({"keep_progress": False}, None, 3),
        ({"args": ["right.csv"]}, None, 5),
        ({"args": ["right.csv"], "keep_progress": True}, 6, 3),
    ],
)
def test_only_other_work_starts_afresh_unless_asked(half_imported, given, checkpoint, batches):
    actions.replay(half_imported, **given)
    assert fresh(half_imported.job).checkpoint == checkpoint
    drain(follow_retries=True)
    assert len(members_for(".csv")) == batches
