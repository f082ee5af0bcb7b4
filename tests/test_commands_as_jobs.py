"""`command()` makes a management command a handler."""

import pickle
import sys
from datetime import timedelta

import pytest
from django.contrib.sessions.management.commands import clearsessions
from django.contrib.sessions.models import Session
from django.core.management import CommandError
from django.utils import timezone

from django_leasejobs import command
from django_leasejobs.core import commands, registry
from django_leasejobs.exceptions import InvalidArguments, InvalidOption, JobFailed
from django_leasejobs.testing import drain

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_handlers", dict(registry._handlers))
    monkeypatch.setattr(commands, "_declared", {})


def test_the_job_runs_the_command_with_the_handlers_options():
    Session.objects.create(session_key="old", expire_date=timezone.now() - timedelta(days=1))
    handler = command("clearsessions", queue="chores")
    job = handler.enqueue()
    drain()
    assert (job.name, job.queue, Session.objects.count()) == ("command.clearsessions", "chores", 0)
    assert pickle.loads(pickle.dumps(handler)) is handler


def test_its_words_may_be_one_line_numbers_or_paths(tmp_path):
    first, second = tmp_path / "a b.json", tmp_path / "c.json"
    command(f"dumpdata sessions --indent 2 -o '{first}'").enqueue()
    command("dumpdata", "sessions", "--indent", 2, "-o", second, name="dump.again").enqueue()
    drain()
    assert first.read_text() == second.read_text() == "[\n]\n"


def test_one_name_never_stands_for_two_command_lines():
    handler = command("check", "--deploy")
    assert command("check --deploy") is handler
    for args, options in (((), {}), (("--deploy",), {"queue": "other"})):
        with pytest.raises(InvalidOption, match=r"declared twice.*name="):
            command("check", *args, **options)
    with pytest.raises(InvalidArguments):
        handler.enqueue("--settings=other")


@pytest.mark.parametrize(
    ("args", "options", "message"),
    [
        (["clearsession"], {}, "Did you mean 'clearsessions'"),
        ([""], {}, "name of a management command"),
        ([clearsessions.Command], {}, "name of a management command"),
        (["check 'open"], {}, "No closing quotation"),
        (["check", ["--deploy"]], {}, "words of a command line"),
        (["check"], {"verbosity": 2}, "no option 'verbosity'"),
    ],
)
def test_a_mistake_is_refused_where_it_is_declared(args, options, message):
    with pytest.raises(InvalidOption, match=message):
        command(*args, **options)


def test_a_command_that_fails_fails_its_job():
    command("clearsessions", "--nonsense").enqueue()
    with pytest.raises(CommandError, match="--nonsense"):
        drain()


def test_only_an_exit_status_other_than_0_is_a_failure(monkeypatch):
    statuses = iter([0, 3])
    monkeypatch.setattr(clearsessions.Command, "handle", lambda *a, **k: sys.exit(next(statuses)))
    handler = command("clearsessions", max_attempts=1)
    good, bad = handler.enqueue(), handler.enqueue()
    drain(follow_retries=True)
    assert good.get_result(0) is None
    with pytest.raises(JobFailed, match="SystemExit: 3"):
        bad.get_result(0)
