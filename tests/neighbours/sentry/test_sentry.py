"""sentry-sdk 2 and 3, with the logging integration on, and a transport that writes to a file."""

import json
import re
from types import SimpleNamespace

import pytest

SETUPS = {
    "2": ("sentry-sdk>=2,<3", {"_experiments": {"record_sql_params": True}}),
    "2-streaming": ("sentry-sdk>=2,<3", {"trace_lifecycle": "stream"}),
    "3": ("sentry-sdk>=3.0.0a0,<4", {}),
}


@pytest.fixture(scope="module", params=SETUPS)
def sent(request, project):
    """What two workers sent: the first runs jobs that fail, the second jobs that kill runners."""
    requirement, options = SETUPS[request.param]
    env, file = {"SENTRY_OPTIONS": json.dumps(options)}, project.folder / "sent.jsonl"
    project.install(requirement)
    project.manage("migrate")
    lines = []
    for story in ("failures", "deaths"):
        version = project.call(f"shop.story.{story}")
        assert story == "deaths" or version[0] == request.param[0]
        file.write_text("")
        output = project.work("--concurrency=1", "--grace=1", env=env)
        assert "Observer has failed" not in output
        assert "could not be traced" not in output
        lines += file.read_text().splitlines()
    items = [json.loads(line) for line in lines]
    counted, free = project.call("shop.story.history")

    def of(wanted):
        return [payload for kind, payload in items if kind == wanted]

    spans = [span for payload in of("span") for span in payload["items"]]
    traces = [(t["transaction"], t["contexts"]["trace"]["status"]) for t in of("transaction")]
    traces += [(span["name"], span["status"]) for span in spans if span["is_segment"]]
    return SimpleNamespace(
        text="\n".join(lines),
        events=of("event"),
        check_ins=of("check_in"),
        traces=[(name, status == "ok") for name, status in traces],
        inner=[span["description"] for t in of("transaction") for span in t["spans"]]
        + [span["name"] for span in spans],
        counted=counted,
        free=free,
    )


def events_of(sent, handler):
    return [event for event in sent.events if event.get("transaction") == f"shop.jobs.{handler}"]


def test_each_counted_failure_is_one_event_and_nothing_else_is_any(sent):
    assert sorted(sent.free) == ["shop.jobs.crash_once", "shop.jobs.lose_the_connection"]
    assert len(sent.counted) == 12
    assert sorted(str(event.get("transaction")) for event in sent.events) == sorted(sent.counted)
    assert [event["tags"]["leasejobs.dead"] for event in events_of(sent, "broken_report")] == [
        "false",
        "true",
    ]


@pytest.mark.parametrize(
    ("handler", "line"), [("overrun", "asyncio.sleep"), ("hang", "time.sleep")]
)
def test_a_timeout_shows_where_the_handler_was(sent, handler, line):
    [event] = events_of(sent, handler)
    exception = event["exception"]["values"][-1]
    assert (exception["type"], exception["mechanism"]["handled"]) == ("JobTimeout", False)
    [frame] = [f for f in exception["stacktrace"]["frames"] if f["function"] == handler]
    assert line in frame["context_line"]


def test_one_customers_identity_is_never_on_anothers_error(sent):
    anns = [event for event in sent.events if event.get("user", {}).get("id")]
    assert [(e["user"]["id"], e["tags"]["leasejobs.scope"]) for e in anns] == [("ann", "acme")] * 2
    for event in sent.events:
        text = json.dumps([event.get(part) for part in ("user", "tags", "breadcrumbs")])
        assert ("charging ann" in text, '"ann"' in text, "acme" in text) == (event in anns,) * 3
        assert event["tags"]["region"] == "north"
    assert len({event["contexts"]["trace"]["trace_id"] for event in sent.events}) == 12


def test_no_argument_is_sent(sent):
    assert re.findall(r"(?:4111411141114111|correct-horse).{0,200}", sent.text) == []
    assert "declined for ********" in sent.text


def test_each_attempt_is_a_transaction_and_the_workers_own_work_is_none(sent):
    assert [name for name, _ in sent.traces if not name.startswith("shop.jobs.")] == []
    assert sent.traces.count(("shop.jobs.charge", False)) == 4
    assert sent.traces.count(("shop.jobs.receipt", True)) == 3
    assert ("shop.jobs.snooze", True) in sent.traces
    assert any("auth_user" in name for name in sent.inner)
    assert not any("SKIP LOCKED" in name or "leasejobs_worker" in name for name in sent.inner)


def test_the_schedules_that_are_asked_for_check_in_once_for_each_job(sent):
    by_monitor = {}
    for check_in in sent.check_ins:
        by_monitor.setdefault(check_in["monitor_slug"], []).append(check_in)
    [odd] = (slug for slug in by_monitor if slug.startswith("r-slutt-"))
    assert {slug: [c["status"] for c in each] for slug, each in by_monitor.items()} == {
        "shop-nightly": ["in_progress", "ok"],
        "shop-broken": ["in_progress", "in_progress", "error"],
        "shop-stuck": ["in_progress", "error"],
        odd: ["in_progress", "ok"],
    }
    assert len({check_in["check_in_id"] for check_in in sent.check_ins}) == 4
    assert by_monitor["shop-nightly"][0]["monitor_config"] == {
        "schedule": {"type": "crontab", "value": "30 2 29 2 *"},
        "timezone": "Europe/Oslo",
        "checkin_margin": 5,
        "max_runtime": 10,
    }
    assert by_monitor["shop-broken"][0]["monitor_config"]["schedule"]["type"] == "interval"
    assert "monitor_config" not in by_monitor[odd][0]


def test_an_inline_worker_sends_the_same_events_and_none_of_its_polling(project):
    project.install(SETUPS["3"][0])
    project.manage("migrate")
    project.call("shop.story.failures")
    (file := project.folder / "sent.jsonl").write_text("")
    project.work("--inline")
    items = [json.loads(line) for line in file.read_text().splitlines()]
    counted, _ = project.call("shop.story.history")
    assert sorted(item["transaction"] for kind, item in items if kind == "event") == sorted(counted)
    spans = [span for kind, item in items if kind == "span" for span in item["items"]]
    assert {span["name"].rpartition(".")[0] for span in spans if span["is_segment"]} == {
        "shop.jobs"
    }
