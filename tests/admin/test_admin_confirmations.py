"""An action does exactly what its confirmation showed, once."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.contrib.admin.models import LogEntry
from django.db import connection, transaction

from django_leasejobs import actions, batch
from django_leasejobs.admin import selection
from django_leasejobs.models import Batch, DeadLetter, Job, Queue, Schedule, Trial
from tests.support import console
from tests.support.console import ACTIONS, ROOT, hidden_fields, kill, operator, stored, words
from tests.testapp.jobs.basics import divide, echo, noop

pytestmark = pytest.mark.django_db

BROWSER = {"Accept": "text/html,*/*"}


@pytest.fixture
def client(db):
    return operator()


def confirmation(client, path):
    """Open a confirmation. Return its text, and a function that presses its button."""
    page = client.get(ROOT + path)

    def press(**typed):
        return client.post(ROOT + path, hidden_fields(page) | typed, follow=True)

    return words(page), press


def ids(**where):
    return list(Job.objects.filter(**where).order_by("pk").values_list("pk", flat=True))


@pytest.mark.parametrize(("verb", "after"), [("cancel", "cancelled"), ("run", "ready")])
def test_jobs_that_come_to_match_are_left_alone(client, verb, after):
    noop.enqueue_many({} for _ in range(20))
    shown = noop.using(delay=60).enqueue()
    text, press = confirmation(client, f"job/{verb}/?all=1&state=scheduled")
    assert "How many 1 " in text
    Job.objects.update(state="scheduled")
    noop.using(delay=60).enqueue()
    press()
    assert ids(state=after) == [shown.pk]


def test_a_job_that_has_left_the_state_that_was_named_is_left_alone(client):
    started, waiting = noop.enqueue(), noop.enqueue()
    _, press = confirmation(client, "job/cancel/?all=1&state=ready")
    console.lease(started)
    assert "1 other no longer applied, and was left alone." in words(press())
    assert ids(cancel_requested=True) == [waiting.pk]


def test_a_ticked_job_that_was_not_counted_is_left_alone(client):
    ready, later = noop.enqueue(), noop.using(delay=60).enqueue()
    text, press = confirmation(client, f"job/run/?id={ready.pk}&id={later.pk}")
    assert f"Selection #{later.pk} How many 1 " in text
    Job.objects.update(state="scheduled")
    press()
    assert ids(state="scheduled") == [ready.pk]


@pytest.mark.parametrize("verb", ["replay", "discard", "trial"])
def test_a_later_death_and_a_letter_that_commits_late_are_left_alone(client, verb):
    slow, again, shown = (kill(divide.enqueue(n)) for n in range(3))
    DeadLetter.objects.filter(pk=slow.pk).delete()
    text, press = confirmation(client, f"deadletter/{verb}/?all=1&cause=zero")
    assert "How many 2 " in text
    slow.save()
    actions.replay(again)
    second_death = kill(again.job)
    press(sample=5)
    assert list(DeadLetter.objects.open().order_by("pk")) == [slow, second_death]
    assert DeadLetter.objects.get(pk=shown.pk).closed_at


def test_a_form_with_an_error_keeps_the_rows_that_it_counted(client):
    kill(divide.enqueue(1))
    _, press = confirmation(client, "deadletter/replay/?all=1")
    later = kill(divide.enqueue(2))
    page = press(spread="soon")
    assert "How many 1 " in words(page)
    press(**hidden_fields(page))
    assert list(DeadLetter.objects.open()) == [later]


def test_every_confirmation_acts_once_without_a_session_or_cache_to_remember_it(settings):
    settings.SESSION_ENGINE = "django.contrib.sessions.backends.signed_cookies"
    settings.CACHES = {"default": {"BACKEND": "django.core.cache.backends.dummy.DummyCache"}}
    first, second, rows = operator(), operator(), console.one_of_everything()
    for path, _, to_type in ACTIONS:
        with transaction.atomic():
            url, typed = console.action(path, to_type, rows)
            form = console.filled_in(first, url, typed)
            first.post(url, form)
            after = stored()
            assert "has been sent already" in words(second.post(url, form, follow=True)), path
            assert (stored(), LogEntry.objects.count()) == (after, 1), path
            transaction.set_rollback(True)


def test_a_resent_trial_begins_no_second_one_even_after_the_first_has_failed(client):
    for n in range(6):
        kill(divide.enqueue(n))
    _, press = confirmation(client, "deadletter/trial/?all=1")
    press(sample=2)
    Trial.objects.update(state="failed")
    assert "Nothing was changed" in words(press(sample=2))
    assert (Trial.objects.count(), DeadLetter.objects.open().count()) == (1, 4)


def test_a_resent_pause_does_not_undo_a_resume(client):
    _, press = confirmation(client, "queue/pause/?queue=default")
    press()
    actions.resume("default")
    press()
    assert Queue.objects.get().paused_at is None


@pytest.mark.django_db(transaction=True)
def test_simultaneous_presses_act_once():
    schedule = Schedule.objects.create(name="nightly", handler=noop.name, every=86400)
    url, clients = f"{ROOT}schedule/run/{schedule.pk}/", [operator() for _ in range(4)]
    form, together = hidden_fields(clients[0].get(url)), Barrier(4)

    def press(client):
        together.wait()
        try:
            return words(client.post(url, form, follow=True))
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert sum("has been sent already" in page for page in pool.map(press, clients)) == 3
    assert Job.objects.count() == 1


def test_a_refused_confirmation_can_be_corrected_and_sent_again(client):
    schedule = Schedule.objects.create(name="nightly", handler=noop.name, cron="0 3 * * *")
    _, press = confirmation(client, f"schedule/backfill/{schedule.pk}/")
    assert "after its end" in words(press(start="2020-01-03", end="2020-01-01"))
    typed = {"start": "2020-01-01", "end": "2020-01-03"}
    assert "Added 3 jobs" in words(press(**typed, **hidden_fields(press(**typed))))


def test_a_damaged_foreign_missing_or_old_token_changes_nothing(client, monkeypatch):
    letter, url = kill(divide.enqueue(1)), f"{ROOT}deadletter/discard/?all=1"
    form = hidden_fields(client.get(url))
    foreign = hidden_fields(client.get(f"{ROOT}deadletter/replay/?all=1"))
    for sent in ({"confirmation": form["confirmation"][:-1]}, foreign, {"newest": letter.pk}):
        page = client.post(url, sent, headers=BROWSER)
        assert "damaged or out of date" in words(page)
        assert "damaged or out of date" in words(client.post(url, hidden_fields(page)))
    tomorrow = time.time() + 86401
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    page = client.post(url, form)
    assert "over a day old" in words(page)
    assert DeadLetter.objects.open().get() == letter
    assert "Discarded 1" in words(client.post(url, hidden_fields(page), follow=True))


def test_too_large_a_selection_takes_the_oldest_and_says_so(client, monkeypatch):
    monkeypatch.setattr(selection, "MAX_ROWS", 1200)
    noop.enqueue_many({} for _ in range(1203))
    text, press = confirmation(client, "job/cancel/?all=1&state=ready")
    assert "The oldest 1,200. More match" in text
    assert "Repeat it for the rest" in words(press())
    assert ids(state="ready") == ids()[1200:]


def test_a_confirmation_fits_the_size_that_the_project_allows_a_request(client, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 1500
    noop.enqueue_many({} for _ in range(900))
    for place, pk in enumerate(ids()):
        Job.objects.filter(pk=pk).update(id=10**12 + place * 10**6 + pow(7, place, 999983))
    text, press = confirmation(client, "job/cancel/?all=1&state=ready")
    press()
    cancelled = ids(state="cancelled")
    assert f"The oldest {len(cancelled)}. More match" in text
    assert cancelled == ids()[: len(cancelled)] != []


@pytest.mark.parametrize("verb", ["replay", "discard", "trial"])
def test_dead_letters_are_called_by_the_ids_of_their_jobs(client, verb):
    for pk in (503, 501, 500):
        Job.objects.filter(pk=divide.enqueue(1).pk).update(id=10**9 + pk)
        kill(Job.objects.get(pk=10**9 + pk))
    ticked = "&".join(f"id={letter.pk}" for letter in DeadLetter.objects.all())
    text, press = confirmation(client, f"deadletter/{verb}/?{ticked}")
    jobs = "#1000000500, #1000000501, #1000000503"
    assert f"Selection {jobs} How many 3" in text
    assert f"({jobs})" in words(press(sample=1))
    assert LogEntry.objects.get(object_id="").object_repr == f"Dead letters ({jobs})"
    assert "987654" not in words(client.get(f"{ROOT}deadletter/987654/change/", follow=True))


def test_a_batch_leads_to_its_own_dead_letters_and_their_buttons_take_no_others(client):
    for _ in range(2):
        with batch() as members:
            members.add(divide.bind(1))
            members.add(echo.bind(1))
    divide.enqueue(1)
    letters = [kill(job) for job in Job.objects.order_by("pk")]
    Batch.objects.update(finished_at=letters[0].died_at)
    pk = letters[0].job.batch_id
    url = f"{ROOT}deadletter/?batch={pk}"
    assert f'"{url}">See the' in client.get(f"{ROOT}batch/{pk}/change/").content.decode()
    page = client.get(url)
    assert set(page.context["letters"]) == set(letters[:2])
    discard = page.context["for_all"][-1].url
    client.post(discard, hidden_fields(client.get(discard)))
    assert list(DeadLetter.objects.open().order_by("pk")) == letters[2:]
    assert set(client.get(f"{url}&show=discarded").context["letters"]) == set(letters[:2])
    assert not client.get(f"{ROOT}deadletter/?batch=x").context["for_all"]


def fields_of(page):
    return {f.name: "" if f.value() is None else f.value() for f in page.context["form"]}


def test_a_schedules_form_refuses_to_undo_a_change_and_keeps_both_sides(client):
    schedule = Schedule.objects.create(name="n", handler=noop.name, cron="0 3 * * *", args=[1])
    url = f"{ROOT}schedule/edit/{schedule.pk}/"
    mine = fields_of(client.get(url)) | {"queue": "mine", "priority": "7"}
    mine["args"] = mine["args"].replace("\n", "\r\n")
    theirs = {"cron": "0 4 * * *", "args": "[2]", "queue": "theirs"}
    client.post(url, fields_of(client.get(url)) | theirs)
    columns = Schedule.objects.values_list("cron", "args", "queue", "priority")
    for _ in range(2):
        page = client.post(url, mine)
        assert columns.get() == ("0 4 * * *", [2], "theirs", None)
    assert "opened the form: Positional arguments, Cron expression, Queue." in words(page)
    assert page.context["form"].errors["cron"] == ["It is now “0 4 * * *”."]
    assert "It is now “theirs”. Saving again replaces that" in words(page)
    client.post(url, fields_of(page))
    assert columns.get() == ("0 4 * * *", [2], "mine", 7)


def test_a_pause_or_a_run_does_not_outdate_a_schedules_form(client):
    schedule = Schedule.objects.create(name="n", handler=noop.name, every=60)
    url = f"{ROOT}schedule/edit/{schedule.pk}/"
    form = fields_of(client.get(url))
    actions.run_schedule(schedule)
    actions.pause_schedule(schedule)
    client.post(url, form | {"every": "2m"})
    assert Schedule.objects.exclude(paused_at=None).get().every == 120


@pytest.mark.parametrize("verb", ["run", "backfill", "remove"])
def test_an_action_on_a_schedule_that_has_changed_asks_again(client, verb):
    schedule = Schedule.objects.create(name="n", handler=noop.name, cron="0 3 * * *")
    _, press = confirmation(client, f"schedule/{verb}/{schedule.pk}/")
    Schedule.objects.update(kwargs={"token": "hush"})
    before, typed = stored(), {"start": "2020-01-01", "end": "2020-01-01"}
    page = press(**typed)
    assert "changed after you opened this page: Keyword arguments." in words(page)
    assert "hush" not in words(page)
    assert stored() == before
    page = press(**typed, **hidden_fields(page))
    if verb == "backfill":  # It has only counted so far.
        press(**typed, **hidden_fields(page))
    assert stored() != before
