"""Dead letters: grouping, replaying, editing and discarding."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from django.contrib.admin.models import LogEntry
from django.db import connection

from django_leasejobs.models import DeadLetter, Job, Trial
from tests.support.console import ROOT, hidden_fields, kill, operator, words
from tests.testapp.jobs.basics import divide

pytestmark = pytest.mark.django_db

LETTERS = f"{ROOT}deadletter/"


@pytest.fixture
def client(db):
    return operator()


def dead(count, **options):
    return [kill(divide.enqueue(n), **options) for n in range(count)]


def still_open():
    return list(DeadLetter.objects.open().order_by("pk"))


def test_causes_come_largest_first_with_a_sample(client):
    dead(1, cause="key", error="KeyError: 'CH'")
    many = dead(3)
    page = client.get(LETTERS)
    first, second = page.context["causes"]
    assert (first["count"], first["sample"], second["count"]) == (3, many[-1], 1)
    assert (first["first"], first["last"]) == (many[0].died_at, many[-1].died_at)
    assert "4 open, from 2 causes" in words(page)
    assert client.get(first["url"]).context["letters"] == many[::-1]
    assert not client.get(LETTERS, {"queue": "other"}).context["causes"]


@pytest.mark.parametrize("verb", ["replay", "discard"])
def test_the_first_n_of_a_cause_are_taken_once_however_often_it_is_sent(client, verb):
    other, letters = dead(1, cause="key"), dead(5)
    url = f"{LETTERS}{verb}/?all=1&cause=zero"
    form = hidden_fields(client.get(url)) | {"limit": 2}
    client.post(url, form)
    assert "Nothing was changed" in words(client.post(url, form, follow=True))
    assert still_open() == other + letters[2:]
    logged = LogEntry.objects.values_list("object_id", flat=True)
    assert sorted(logged) == sorted(["", *(str(letter.pk) for letter in letters[:2])])
    client.post(url, hidden_fields(client.get(url)) | {"limit": 2})
    assert still_open() == other + letters[4:]


def test_a_second_browser_does_not_replay_what_has_died_again(client):
    [letter] = dead(1)
    url = f"{LETTERS}replay/?all=1&cause=zero"
    form = hidden_fields(client.get(url))
    client.post(url, form)
    again = kill(letter.job)
    operator().post(url, form)
    operator().post(f"{LETTERS}replay/{letter.pk}/")
    assert still_open() == [again]


@pytest.mark.postgres
@pytest.mark.django_db(transaction=True)
def test_two_browsers_at_once_replay_once():
    letters, clients = dead(20), [operator(), operator()]
    url = f"{LETTERS}replay/?all=1"
    form = hidden_fields(clients[0].get(url)) | {"limit": 10}

    def send(client):
        client.post(url, form)
        connection.close()

    with ThreadPoolExecutor() as pool:
        list(pool.map(send, clients))
    assert still_open() == letters[10:]
    summaries = LogEntry.objects.filter(object_id="")
    assert sum(int(entry.change_message.split()[1]) for entry in summaries) == 10


@pytest.mark.parametrize("typed", ["1h", " 60 Minutes ", "3600", "0.5h 30m"])
def test_a_replay_can_be_spread_over_time(client, typed):
    dead(4)
    client.post(f"{LETTERS}replay/?all=1", {"spread": typed})
    times = Job.objects.order_by("pk").values_list("run_at", flat=True)
    assert [round((time - times[0]).total_seconds()) for time in times] == [0, 900, 1800, 2700]


@pytest.mark.parametrize("typed", ["soon", "-5", "1 30", "1e9", "5 months", "99999999999d"])
def test_a_duration_that_is_unclear_replays_nothing(client, typed):
    letters = dead(1)
    assert client.post(f"{LETTERS}replay/?all=1", {"spread": typed}).context["form"].errors
    assert still_open() == letters


@pytest.mark.parametrize("query", ["", "?cause=zero", "?all=1&q=x", "?all=1&cause=%00", "?id=x"])
def test_a_selection_that_is_unclear_never_means_all(client, query):
    letters = dead(2)
    client.post(f"{LETTERS}discard/{query}")
    assert still_open() == letters


def test_ticked_letters_are_taken_and_no_others(client):
    letters = dead(3)
    client.post(f"{LETTERS}replay/?id={letters[0].pk}&id={letters[2].pk}")
    assert still_open() == [letters[1]]


def test_a_trial_replays_its_sample_and_is_shown(client):
    dead(6)
    page = client.post(f"{LETTERS}trial/?all=1&cause=zero", {"sample": 2}, follow=True)
    assert len(still_open()) == 4
    assert f"#{Trial.objects.get().pk} trying" in words(page)


def test_an_edit_keeps_types_and_the_former_arguments_and_logs_only_names(client):
    letter = kill(divide.enqueue(date(2027, 1, 31), b=0))
    url = f"{LETTERS}edit/{letter.pk}/"
    shown = client.get(url).context["form"].initial
    page = client.post(url, shown | {"kwargs": '\ufeff {"b": 31337}\r\n'}, follow=True)
    job = Job.objects.get()
    assert (job.state, job.args, job.kwargs) == ("ready", [date(2027, 1, 31)], {"b": 31337})
    assert 'Arguments before that replay a "2027-01-31" date b 0' in words(page)
    assert LogEntry.objects.get().change_message.endswith("Arguments changed: b.")


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ('{\n  "a": 1\n  "b": 2}', "line 3, column 3"),
        ("{'a': 1}", "straight double quotes"),
        ('{"a": None}', "true, false and null"),
        ('{"a": NaN}', "JSON has no NaN"),
        ('{"a": 1e999}', "is inf"),
        ('{"a": 1, "a": 2}', "more than once"),
        ('{"a": "\\u0000"}', "NUL"),
        ('{"a": {"$type": "date", "value": "soon"}}', "not a readable"),
        ("[1]", "must be an object"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        ('{"a": 1, "bb": 2}', "Did you mean 'b'?"),
        ("", "missing a required argument: 'a'"),
    ],
)
def test_bad_arguments_are_explained_and_what_was_typed_is_kept(client, typed, message):
    letters = dead(1)
    page = client.post(f"{LETTERS}edit/{letters[0].pk}/", {"args": "", "kwargs": typed})
    assert message in words(page)
    assert " ".join(typed.split()) in words(page)
    assert still_open() == letters
