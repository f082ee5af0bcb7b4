"""The metrics, and the alert rules that the docs ship."""

import re
import subprocess
import sys

import yaml
from prometheus_client.parser import text_string_to_metric_families

from django_leasejobs.models import Job, Total
from django_leasejobs.monitoring import prometheus
from django_leasejobs.store import prune, workers
from tests.monitoring.helpers import BEARER, HOUR, ago, schedule_row, waited, worker_row
from tests.support.system import require
from tests.support.workers import ROOT
from tests.testapp.jobs import basics

RULES = ROOT / "docs" / "alerts.yml"


def scrape(client):
    response = client.get("/leasejobs/metrics/", headers=BEARER)
    assert response.status_code == 200
    return response.content.decode()


def samples(client):
    """Each figure by its name, less the prefix, and its labels' values in the labels' order."""
    return {
        (sample.name.removeprefix("leasejobs_"), *dict(sorted(sample.labels.items())).values()): (
            sample.value
        )
        for family in text_string_to_metric_families(scrape(client))
        for sample in family.samples
    }


def promtool(*arguments, text=None):
    run = subprocess.run(
        [require("promtool"), *arguments], input=text, capture_output=True, text=True, check=False
    )
    assert run.returncode == 0, run.stdout + run.stderr


def test_counters_count_real_work_and_outlast_pruning(workers, client):
    basics.flaky.enqueue(2)
    basics.divide.enqueue(1)
    workers.burst()
    before = samples(client)
    flaky, divide = (basics.flaky.name, "default"), (basics.divide.name, "default")
    assert before["jobs_done_total", *flaky] == 1
    assert before["jobs_failed_total", *flaky] == 2
    assert before["jobs_dead_lettered_total", *flaky] == 0
    assert before["jobs_dead_lettered_total", *divide] == 1
    assert before["queue_dead_letters", "default"] == 1
    for kind in ("run", "wait"):
        assert before[f"job_{kind}_seconds_count", *flaky] == 3
        assert before[f"job_{kind}_seconds_bucket", flaky[0], "600.0", "default"] == 3
        assert before[f"job_{kind}_seconds_sum", *flaky] > 0
    Total.objects.exclude(span="ever").update(start=ago(100 * HOUR))
    prune.prune_jobs(0, 100), prune.prune_records(0, 1000)
    assert not Job.objects.filter(state="done")
    assert samples(client) == before


def test_gauges_follow_the_snapshot_and_satisfy_promtool(db, client):
    queue = 'a"b\\c'
    worker_row()
    waited(basics.noop.using(queue=queue).enqueue())
    schedule_row(next_run_at=ago(400))
    workers.add_totals("w", 1, [("ever", queue, "h", "expired", 2)])
    found = samples(client)
    assert HOUR <= found["queue_oldest_job_age_seconds", queue] < HOUR + 60
    assert 400 <= found["schedule_lateness_seconds", "nightly"] < 460
    assert found["queue_jobs", queue, "ready"] == found["workers",] == 1
    assert (found["check_failing", "age"], found["check_failing", "depth"]) == (1, 0)
    assert found["leases_expired_total", "h", queue] == 2
    text = scrape(client)
    promtool("check", "metrics", text=text)
    for name in set(re.findall(r"leasejobs_\w+", RULES.read_text())):
        assert re.search(rf"^{name}\b", text, re.MULTILINE), name
    manual = (ROOT / "docs" / "metrics.md").read_text()
    assert [name for name in re.findall(r"# TYPE (\w+)", text) if f"`{name}`" not in manual] == []


def test_labels_stay_bounded_and_no_counter_drops(db, client, monkeypatch):
    monkeypatch.setattr(prometheus, "MAX_HANDLERS", 2)
    monkeypatch.setattr(prometheus, "MAX_QUEUES", 2)
    for number, name in enumerate("mzab"):
        workers.add_totals("w", number, [("ever", "q", name, "done", 10**number)])
        waited(basics.noop.using(queue=name).enqueue(), 10 * number)
    found = samples(client)
    assert {key[1]: n for key, n in found.items() if key[0] == "jobs_done_total"} == {
        "m": 1,
        "z": 10,
        "all others": 1100,
    }
    assert {key[1] for key in found if key[0] == "queue_jobs"} == {"a", "b"}


def test_without_the_extra_the_url_says_what_to_install(db, client, monkeypatch):
    monkeypatch.setitem(sys.modules, "prometheus_client", None)
    response = client.get("/leasejobs/metrics/", headers=BEARER)
    assert response.status_code == 501
    assert b"pip install prometheus-client" in response.content


CALM = {
    "workers{}": "1+0x300",
    'queue_oldest_job_age_seconds{queue="q"}': "299+0x300",
    'queue_max_age_seconds{queue="q"}': "300+0x300",
    'schedule_lateness_seconds{schedule="s"}': "1+0x300",
    'schedule_late_after_seconds{schedule="s"}': "300+0x300",
    'check_failing{check="depth"}': "0+0x300",
    'jobs_dead_lettered_total{queue="q",handler="h"}': "7+0x300",
    'leases_expired_total{queue="q",handler="h"}': "7+0x300",
    'queue_paused{queue="q"}': "0+0x300",
    "vacuum_held_up{}": "0+0x300",
}
TROUBLE = [
    ("MetricsAbsent", "workers{}", "1+0x100"),
    ("QueueStalled", 'queue_oldest_job_age_seconds{queue="q"}', "0+60x300"),
    ("ScheduleOverdue", 'schedule_lateness_seconds{schedule="s"}', "0+60x300"),
    ("ThresholdPassed", 'check_failing{check="depth"}', "1+0x300"),
    ("NoWorkers", "workers{}", "0+0x300"),
    ("NewDeadLetters", 'jobs_dead_lettered_total{queue="q",handler="h"}', "7+0x295 8+0x4"),
    ("NewDeadLetters", 'jobs_dead_lettered_total{queue="q",handler="new"}', "_x295 1+0x5"),
    ("LeasesExpiring", 'leases_expired_total{queue="q",handler="h"}', "0+1x300"),
    ("QueueLeftPaused", 'queue_paused{queue="q"}', "1+0x300"),
    ("LineHeld", "held_lines{}", "1+0x300"),
    ("VacuumHeldUp", "vacuum_held_up{}", "1+0x300"),
]


def test_each_shipped_alert_fires_once_for_its_trouble_and_for_no_other(tmp_path):
    def case(series, alerts, at="300m"):
        return {
            "interval": "1m",
            "input_series": [
                {
                    "series": "leasejobs_" + name.replace("{", f'{{job="web",instance="{n}",'),
                    "values": values,
                }
                for name, values in series.items()
                for n in (1, 2)
            ],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": at,
                    "exp_samples": [
                        {"labels": f'{{alertname="Leasejobs{alert}"}}', "value": 1}
                        for alert in alerts
                    ],
                }
            ],
        }

    [group] = yaml.safe_load(RULES.read_text())["groups"]
    assert {rule["alert"] for rule in group["rules"]} == {f"Leasejobs{t[0]}" for t in TROUBLE}
    cases = [case(CALM, []), case(CALM, [], at="10m")]
    cases += [case(CALM | {series: values}, [alert]) for alert, series, values in TROUBLE]
    suite = {"rule_files": [str(RULES)], "evaluation_interval": "10m", "tests": cases}
    (tmp_path / "cases.yml").write_text(yaml.dump(suite))
    promtool("check", "rules", RULES)
    promtool("test", "rules", tmp_path / "cases.yml")
