"""What an autoscaler reads: the demand, which needs no worker, and the free slots."""

from urllib.parse import urlsplit

import pytest
import yaml
from django.db import OperationalError

from django_leasejobs import actions, batch
from django_leasejobs.store import poll
from django_leasejobs.testing import drain
from django_leasejobs.workflows import send
from tests.manual import DOCS, blocks
from tests.monitoring.helpers import BEARER, ago, leased, schedule_row, waited, worker_row
from tests.monitoring.test_metrics import samples
from tests.store.helpers import succeed, take
from tests.testapp.jobs import basics, chaos, flows

URL = "/leasejobs/demand/"


def figures(client, query=""):
    """The fields that are not 0 or empty."""
    response = client.get(URL + query, headers=BEARER)
    assert response.status_code == 200
    return {name: value for name, value in response.json().items() if value}


def finished_batch():
    with batch(on_success=basics.noop.bind()) as members:
        members.add(basics.noop)
    succeed(*take())


def test_all_work_that_only_a_worker_can_start_is_demand_until_one_has_done_it(workers, client):
    [sample] = [block.text for block in blocks(DOCS / "scaling.md") if block.language == "yaml"]
    [trigger] = [*yaml.safe_load_all(sample)][-1]["spec"]["triggers"]

    def as_keda_reads_it():
        response = client.get(urlsplit(trigger["metadata"]["url"]).path, headers=BEARER)
        return response.json()[trigger["metadata"]["valueLocation"]]

    assert as_keda_reads_it() == 0
    finished_batch()
    basics.noop.enqueue()
    waited(basics.noop.using(delay=60).enqueue())
    leased(basics.noop.enqueue(), seconds_left=-1)
    schedule_row(next_run_at=ago(1))
    assert figures(client) == {"demand": 5, "due": 3, "schedules": 1, "chores": 1}
    assert as_keda_reads_it() == 5
    workers.burst()
    assert figures(client) == {}


def test_work_that_no_further_worker_could_start_is_no_demand(db, client):
    basics.noop.using(delay=60).enqueue()
    basics.noop.using(queue="paused").enqueue()
    actions.pause("paused")
    schedule_row()
    assert figures(client) == {}
    chaos.limited_credit.enqueue_many([{"label": "a"}] * 10)
    assert figures(client)["demand"] == chaos.MAX_RUNNING


def test_a_workflow_that_waits_is_demand_only_once_its_event_is_sent(db, client):
    flows.tree.enqueue("parent", 1)
    drain()
    assert figures(client) == {}
    send("never")
    # The two children wait for it, and a worker has to deliver it.
    assert figures(client) == {"demand": 3, "due": 2, "chores": 1}


def test_each_set_of_workers_is_told_of_its_own_queues(db, client):
    finished_batch()
    worker_row(["other"])
    basics.noop.using(queue="mail").enqueue()
    leased(basics.noop.using(queue="reports").enqueue())
    schedule_row(next_run_at=ago(1))
    assert figures(client, "?queue=mail") == {"demand": 1, "due": 1}
    assert figures(client, "?queue=mail,+reports") == {"demand": 2, "due": 1, "running": 1}
    assert figures(client, "?queue=default") == {"demand": 1, "schedules": 1}
    assert "'mail'" in figures(client, "?queue=mial")["warnings"][0]


def test_free_slots_are_those_of_live_workers_less_their_jobs(db, client):
    assert samples(client)["free_slots",] == 0
    general, prefetching = worker_row(threads=8), worker_row(["mail"], threads=1)
    worker_row(["mail", "reports"], threads=4, async_slots=100)
    worker_row(dead_for=60)
    worker_row(stopping_at=ago(1))
    for worker in (general, prefetching, prefetching):
        leased(basics.noop.enqueue(), leased_by=worker.name)
    found = samples(client)
    assert found["free_slots",] == found["queue_free_slots", "mail"] == 7 + 0 + 104
    assert found["queue_free_slots", "default"] == 7
    assert (found["threads",], found["async_slots",]) == (8 + 1 + 4 + 8, 100)
    assert figures(client, "?queue=mail,reports") == {"free_slots": 111}


@pytest.mark.parametrize(
    ("query", "headers", "status"), [("", {}, 401), (f"?queue={'x' * 300}", BEARER, 400)]
)
def test_a_stranger_or_a_bad_name_gets_no_figure(db, client, query, headers, status):
    response = client.get(URL + query, headers=headers)
    assert (response.status_code, b"demand" in response.content) == (status, False)


def test_an_outage_is_not_taken_for_an_empty_queue(db, client, monkeypatch):
    def fail():
        raise OperationalError("gone")

    monkeypatch.setattr(poll, "find_work", fail)
    response = client.get(URL, headers=BEARER)
    assert (response.status_code, [*response.json()]) == (503, ["error"])
