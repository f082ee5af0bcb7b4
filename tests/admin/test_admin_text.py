"""Secrets stay masked, and other people's text stays text."""

import ast
from pathlib import Path

import pytest
from django.contrib.admin.models import LogEntry

import django_leasejobs
from django_leasejobs import actions, batch
from django_leasejobs.models import Batch, DeadLetter, Job, Schedule
from tests.support import console
from tests.support.console import ROOT, VIEW, every_permission, kill, lease, operator, staff
from tests.testapp.jobs.basics import noop
from tests.testapp.jobs.console import charge

pytestmark = pytest.mark.django_db

HOSTILE = "<img/src=x/onerror=alert(1)>\"'{0}%(x)s"


def test_a_secret_is_on_no_page_of_one_who_may_not_edit_it():
    options = {"headers": [["Authorization", "hush-pair"]], "deep": [{"api_key": "hush-nested"}]}
    job = charge.enqueue(4, "hush-former", options=options)
    edited = kill(job, "PermissionError: 'hush-former' was refused")
    operator().post(f"{ROOT}deadletter/edit/{edited.pk}/", {"args": '[4, "hush-now"]'})
    letter = kill(job, "PermissionError: 'hush-now' was refused")
    outputs = {"result": {"token": "hush-result", "echo": "hush-now"}}
    Job.objects.update(**outputs, checkpoint={"SECRET": ["hush-checkpoint"]})
    lease(charge.enqueue(5, "hush-limit"))
    waiter = charge.enqueue(6, "hush-limit")
    large = kill(charge.enqueue(7, "hush-large", "x" * 5000), "Error: hush-large", "large")
    unknown = noop.enqueue("hush-unknown")
    Job.objects.filter(pk=unknown.pk).update(name="gone.away")
    with batch(on_success=charge.bind(8, "hush-callback")):
        pass
    schedule = Schedule.objects.create(
        name="s", handler=charge.name, every=60, args=[9, "hush-schedule"]
    )
    paths = [
        *("job/", "deadletter/", "deadletter/?show=open", "deadletter/?show=replayed"),
        *(f"job/{each.pk}/change/" for each in (job, waiter, unknown)),
        *(f"deadletter/{each.pk}/change/" for each in (edited, letter, large)),
        f"job/cancel/{waiter.pk}/",
        f"deadletter/replay/{letter.pk}/",
        f"batch/{Batch.objects.get().pk}/change/",
        f"schedule/{schedule.pk}/change/",
    ]
    masked = staff(*every_permission() - {"edit_deadletter", "change_schedule"})
    editor = operator()
    for path in paths:
        assert "hush" in console.words(editor.get(ROOT + path)), path
        assert "hush" not in console.words(masked.get(ROOT + path)), path
    assert "account 4 password ********" in console.words(masked.get(ROOT + paths[4]))
    assert "hush" not in str(list(LogEntry.objects.values()))


@pytest.mark.parametrize(
    "query",
    [
        {"q": "hush"},
        {"q": "hush-now"},
        {"q": "password=hush-now"},
        {"q": "4:hush-now"},
        {"q": "options=hush-nested"},
    ],
)
def test_a_search_does_not_confirm_a_guess(query):
    kill(charge.enqueue(4, "hush-now", {"token": "hush-nested"}), "Error: hush-now")
    viewer, editor = staff(*VIEW), operator()
    for model, rows in (("job", "jobs"), ("deadletter", "letters")):
        assert editor.get(f"{ROOT}{model}/", query).context[rows]
        assert not viewer.get(f"{ROOT}{model}/", query).context[rows]


def test_the_query_string_cannot_filter_on_other_columns():
    charge.enqueue(4, "hush")
    assert staff(*VIEW).get(f"{ROOT}job/", {"key__startswith": "4:wrong"}).context["jobs"]


def test_hostile_text_stays_text_on_every_page():
    rows, client = console.one_of_everything(), operator()
    values = {"args": [HOSTILE], "kwargs": {HOSTILE: HOSTILE}}
    Job.objects.update(**values, name=HOSTILE, queue=HOSTILE, key=HOSTILE, result=HOSTILE)
    Job.objects.update(limit_key=HOSTILE, leased_by=HOSTILE, meta={"schedule": HOSTILE})
    texts = ("name", "queue", "error", "exception", "frame", "cause")
    DeadLetter.objects.update(**dict.fromkeys(texts, HOSTILE))
    kill(Job.objects.get(pk=rows.job), HOSTILE)
    Batch.objects.update(name=HOSTILE, key=HOSTILE)
    Schedule.objects.filter(pk=rows.schedule).update(
        **values, **dict.fromkeys(("name", "handler", "cron", "timezone", "error"), HOSTILE)
    )
    rows.worker = console.worker(HOSTILE, host=HOSTILE, queues=[HOSTILE], handlers=[HOSTILE]).pk
    actions.pause(HOSTILE)
    forms = [f"deadletter/{verb}/{rows.letter}/" for verb in ("replay", "edit")]
    forms += [f"schedule/{verb}/{rows.schedule}/" for verb in ("edit", "backfill", "pause")]
    responses = [client.get(ROOT + path) for path in (*console.pages(rows), *forms)]
    responses.append(client.get(f"{ROOT}job/", dict.fromkeys(("q", "queue", "worker"), HOSTILE)))
    responses.append(client.post(ROOT + forms[-1], follow=True))
    for response in responses:
        assert HOSTILE in console.words(response) or "/history/" in response.request["PATH_INFO"]
        assert "<img/src" not in response.content.decode()


def test_no_text_to_translate_stands_in_an_f_string_where_makemessages_misses_it():
    hidden = [
        f"{path}:{node.lineno}"
        for path in Path(django_leasejobs.__file__).parent.rglob("*.py")
        for string in ast.walk(ast.parse(path.read_text()))
        if isinstance(string, ast.JoinedStr)
        for node in ast.walk(string)
        if isinstance(node, ast.Name) and (node.id == "_" or "gettext" in node.id)
    ]
    assert hidden == []
