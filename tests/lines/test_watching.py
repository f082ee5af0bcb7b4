"""What `why`, health, the admin and the command line say of lines and turns."""

import json
import re

import pytest

from django_leasejobs import GiveUp
from django_leasejobs.models import DeadLetter
from django_leasejobs.monitoring import health, prometheus, snapshot, why
from django_leasejobs.store import lines
from django_leasejobs.testing import drain
from tests.monitoring.helpers import change, leased, leasejobs, waited, worker_row
from tests.support.console import ROOT, hidden_fields, operator, words
from tests.testapp.jobs.lines import fair, ordered, plain

pytestmark = pytest.mark.django_db


def reasons(job):
    return {reason.code: reason.text for reason in why(job)}


def figures():
    """The queue's age to the nearest minute, and its due jobs."""
    [queue] = snapshot().queues
    return None if queue.age is None else round(queue.age / 60), queue.due.value


@pytest.fixture
def held(ran):
    """A dead job, and two that have waited behind it for an hour."""
    dead, *behind = ordered.enqueue("a1", "die"), ordered.enqueue("a2"), ordered.enqueue("a3")
    with pytest.raises(GiveUp):
        drain()
    worker_row()
    return dead, *map(waited, behind)


def test_why_names_the_job_that_holds_the_line():
    worker_row()
    first, _, third = map(ordered.enqueue, ["a1", "a2", "a3"])
    assert "first in its line" in reasons(first)["line"]
    assert reasons(third)["ahead"].startswith("2 jobs")
    lines.advance(["a"])
    assert list(reasons(first)) == ["next"]
    assert "waits to start" in reasons(third)["line"]
    assert reasons(third)["ahead"].startswith("2 jobs")
    change(first, state="scheduled", failures=1)
    assert "waits for its retry" in reasons(third)["line"]
    leased(first)
    assert why(third)[0].text == f"Its line is held by #{first.id}, which is running."
    assert why(third)[0].job_ids == (first.id,)


def test_why_explains_turns_and_priorities():
    worker_row()
    first, second = fair.enqueue("a1"), fair.enqueue("a2")
    assert (list(reasons(first)), list(reasons(second))) == (["next"], ["ahead"])
    other = plain.enqueue("-")
    assert (list(reasons(first)), list(reasons(other))) == (["turn"], ["turn"])
    fair.using(priority=1).enqueue("b")
    assert (list(reasons(first)), list(reasons(other))) == (["priority"], ["priority"])


def test_a_fair_job_that_lacks_only_a_thread_is_age_and_is_due():
    worker_row()
    leased(fair.enqueue("a1"))
    waited(fair.enqueue("a2")), fair.enqueue("b1")
    assert figures() == (60, 2)
    assert health().failing == ("age",)


@pytest.mark.parametrize("version", [None, "0.1.0"])
def test_a_free_line_is_age_while_no_worker_can_move_it(version):
    if version:
        worker_row(version=version)
    waited(ordered.enqueue("a1")), waited(ordered.enqueue("a2"))
    assert figures() == (60, 1)
    assert [problem.code for problem in health().problems] == ["no_worker"]
    worker_row()
    assert figures() == (0, 1)
    lines.advance(["a"])
    assert figures() == (0, 1)


def test_a_held_line_is_not_age_and_yet_is_reported(held):
    dead, second, _ = held
    assert figures() == (None, 0)
    said = f"The dead job #{dead.id} of {ordered.name} holds its line. 2 jobs wait behind it."
    assert health().as_json()["warnings"] == [said]
    assert health().as_json(details=False) == {"status": "ok", "failing": []}
    assert health().narrowed(["other"]).held_lines == ()
    assert b"leasejobs_held_lines 1.0" in prometheus.render()
    assert list(reasons(second)) == ["line_dead", "ahead"]
    assert "2 jobs wait behind it" in reasons(dead)["dead"]


def test_a_dead_letter_that_no_job_waits_behind_is_not_reported(ran):
    ordered.enqueue("a1", "die")
    with pytest.raises(GiveUp):
        drain()
    assert health().held_lines == ()


@pytest.mark.django_db(transaction=True)
def test_the_command_line_shows_a_held_line_and_releases_it(held, ran):
    dead, second, _ = held
    for subcommand in ("status", "health"):
        status, text = leasejobs(subcommand)
        assert (status, f"#{dead.id} of" in text, "leasejobs discard ID" in text) == (0, True, True)
    assert json.loads(leasejobs("health", "--json")[1])["held_lines"][0]["job_id"] == dead.id
    status, text = leasejobs("discard", dead.id, second.id)
    assert (status, "nothing was discarded" in text) == (1, True)
    assert leasejobs("discard", f"#{dead.id}") == (0, "Discarded 1 dead letter.\n")
    drain()
    assert ran == ["a1", "a2", "a3"]


def test_the_admin_shows_a_held_line_and_releases_it(held, ran):
    client, letter = operator(), f"{ROOT}deadletter/{DeadLetter.objects.get().pk}/"
    overview = client.get(f"{ROOT}queue/")
    assert "2 jobs wait behind it. Replay or discard it" in words(overview)
    assert f'href="{letter}change/"' in overview.content.decode()
    assert "It holds its line until" in words(client.get(f"{letter}change/"))
    page = words(client.get(f"{ROOT}job/{held[1].id}/change/"))
    assert ("held by the dead job" in page, "Line a" in page, ",line" in page) == (1, 1, 0)
    [discard] = re.findall(r'href="([^"]*discard[^"]*)"', client.get(f"{letter}change/").text)
    client.post(discard, hidden_fields(client.get(discard)))
    assert "wait behind" not in words(client.get(f"{ROOT}queue/"))
    drain()
    assert ran == ["a1", "a2", "a3"]
