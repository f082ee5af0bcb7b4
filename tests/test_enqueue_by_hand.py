"""`leasejobs enqueue`, and "Enqueue a job" in the admin."""

import shlex
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from io import StringIO
from uuid import UUID

import pytest
from django.contrib.admin.models import LogEntry
from django.core.management import CommandError, call_command

from django_leasejobs.models import Job
from django_leasejobs.testing import drain
from tests.backend.project import TASKS, tasks
from tests.support.console import ROOT, hidden_fields, operator, staff, words
from tests.testapp.jobs.basics import echo, keyed
from tests.testapp.jobs.by_hand import invoice, typed
from tests.testapp.jobs.options import reindex

pytestmark = pytest.mark.django_db

FORM = f"{ROOT}job/enqueue/"


def enqueue(name, line=""):
    out = StringIO()
    call_command("leasejobs", "enqueue", name, *shlex.split(line), stdout=out)
    return out.getvalue()


def stored_call():
    return repr(Job.objects.values_list("args", "kwargs").get())


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("42", 42),
        ("-5", -5),
        ("1.5", 1.5),
        ("True", True),
        ("null", None),
        ("2027-01", "2027-01"),
        ("007", "007"),
        ("12e345", "12e345"),
        ("NaN", "NaN"),
        ("''", ""),
        ("'Zoë Müller'", "Zoë Müller"),
        ("https://example.com/?a=1", "https://example.com/?a=1"),
        ("""'"42"'""", "42"),
        ("[1,2]", [1, 2]),
        ("""'{"a": true}'""", {"a": True}),
        ('''"{'a': True}"''', {"a": True}),
        ("-- --force", "--force"),
    ],
)
def test_a_word_without_an_annotation_is_json_or_else_text(line, value):
    enqueue(echo.name, line)
    assert stored_call() == repr(([value], {}))


@pytest.mark.parametrize(
    "line",
    [
        "account=4 code=0042 draft=yes",
        "account=04 code=0042 --kwargs '{\"draft\": true}'",
        """--kwargs '{"account": "4", "code": "0042", "draft": true}'""",
        '''--kwargs "{'account': 4, 'code': '0042', 'draft': True}"''',
    ],
)
def test_keywords_are_the_same_however_they_are_typed(line):
    enqueue(invoice.name, line)
    assert stored_call() == repr(([], {"account": 4, "code": "0042", "draft": True}))


def test_annotations_give_words_their_types(settings):
    settings.TIME_ZONE = "Europe/Berlin"
    enqueue(typed.name, f"2027-01-31 '2027-01-31 14:00' 19.90 {UUID(int=5)} 15m 42")
    at = datetime(2027, 1, 31, 13, tzinfo=UTC)
    expected = [date(2027, 1, 31), at, Decimal("19.90"), UUID(int=5), timedelta(minutes=15), "42"]
    assert Job.objects.get().args == expected
    enqueue(typed.name, "None note=null")
    assert (Job.objects.last().args, Job.objects.last().kwargs) == ([None], {"note": None})


def test_a_task_gets_plain_json_and_gives_its_result(settings):
    settings.TASKS = TASKS
    enqueue(tasks.remind.module_path, "04 2027-01-31")
    drain()
    assert Job.objects.get().get_result(0) == [4, "2027-01-31"]


def test_it_says_what_it_stored_or_which_job_holds_the_key():
    said = enqueue(f" {keyed.name} ", "4 period=2027-02 --queue billing --priority -3 --delay 10m")
    job = Job.objects.get()
    assert said == f"Enqueued #{job.pk} in “billing”: {keyed.name}(4, period='2027-02')\n"
    assert (job.state, job.priority) == ("scheduled", -3)
    assert f"#{job.pk} (scheduled) holds the same key" in enqueue(keyed.name, "4 2027-02")


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("invoice", "", f"{invoice.name}.*missing a required argument"),
        ("os.system", "ls", "No handler is named"),
        (invoice.name, "", "missing a required argument: 'account'"),
        (invoice.name, "four", "'account' must be a whole number, not 'four'"),
        (invoice.name, "acount=4", "Did you mean 'account'"),
        (invoice.name, "4 account=4", "multiple values"),
        (invoice.name, "account=4 account=5", "given twice"),
        (invoice.name, "--kwargs {account:4}", "--kwargs is not JSON.*single quotes"),
        (invoice.name, "--kwargs [4]", "--kwargs must give names"),
        (invoice.name, "4 --priority 500", "priority must be"),
        (typed.name, "31.01.2027", "'day' must be a date, such as"),
        (typed.name, "amount=NaN", "not a number"),
        (echo.name, "[1,", "'value' is not JSON"),
        (echo.name, "{1,2}", "is a set"),
        pytest.param(echo.name, "[" * 10_000, "is not JSON", id="deep"),
    ],
)
def test_a_mistake_is_named_and_stores_nothing(name, line, message):
    with pytest.raises(CommandError, match=message) as caught:
        enqueue(name, line)
    assert (caught.value.returncode, Job.objects.count()) == (2, 0)


def test_a_debounced_job_is_said_to_have_taken_the_new_arguments():
    job = reindex.enqueue(4, 1)
    assert enqueue(reindex.name, "4 2").startswith(f"Merged into #{job.pk} ")
    assert Job.objects.get().args == [4, 2]
    page = operator().post(FORM, {"handler": reindex.name, "args": "[4, 3]"}, follow=True)
    assert f"Merged into {job}" in words(page)
    assert (Job.objects.get().args, LogEntry.objects.count()) == ([4, 3], 1)


def test_the_admin_enqueues_once_however_often_the_form_is_sent():
    client = staff("view_job", "enqueue_job")
    assert f"{FORM}?name={typed.name}" in client.get(f"{ROOT}job/?name={typed.name}").text
    assert FORM not in staff("view_job", "run_job").get(f"{ROOT}job/").text
    sent = hidden_fields(client.get(FORM))
    sent |= {"handler": typed.name, "args": '["2027-01-31"]', "delay": "1h", "queue": "billing"}
    first, second = (client.post(FORM, sent, follow=True) for _ in range(2))
    job = Job.objects.get()
    assert (job.args, job.state, job.queue) == ([date(2027, 1, 31)], "scheduled", "billing")
    assert first.redirect_chain[-1][0] == f"{ROOT}job/{job.pk}/change/"
    assert "Nothing was changed this time." in words(second)
    assert LogEntry.objects.get().object_id == str(job.pk)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"handler": "<b>keyed"}, "No handler is named '<b>keyed'"),
        ({"kwargs": '{"acount": 5}'}, "Did you mean 'account'"),
        ({"kwargs": "{'account': 5}"}, "straight double quotes"),
        ({"kwargs": '{"account": 4}'}, "holds the same key"),
        ({"priority": "500"}, "priority must be"),
    ],
)
def test_the_admin_names_a_mistake_and_takes_the_corrected_form(wrong, message):
    keyed.enqueue(4)
    client, right = operator(), {"handler": keyed.name, "kwargs": '{"account": 5}'}
    refused = client.post(FORM, hidden_fields(client.get(FORM)) | right | wrong)
    assert message in words(refused)
    assert (Job.objects.count(), LogEntry.objects.count()) == (1, 0)
    client.post(FORM, hidden_fields(refused) | right)
    assert Job.objects.last().kwargs == {"account": 5}
