"""This checkout's drains against release 1's, which comes from git history.

Each release has a database of its own on one server, made by its own migrations. One worker drains
a stored backlog, timed from the first start to the last finish. The releases take turns at going
first, and each ratio is the median of the rounds' ratios.
"""

import argparse
import os
import statistics
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.bench.harness import DURABLE
from tests.release1.project import export_release_1, new_project
from tests.support.postgres import Server
from tests.support.workers import ROOT

# Each with its backlog, and the share of release 1's rate that it should reach.
DRAINS = {
    "noop": ("no-op jobs", 30_000, 0.97),
    "write": ("a row for each job", 4_000, 0.95),
    "line": ("no-op jobs under max_running=1", 600, 4),
}
SETTINGS = {"LEASEJOBS": {"IMPORTS": ["shop.timed"]}, "INSTALLED_APPS": ["django_leasejobs"]}


def drain_rate(project, code, handler, count):
    project.sql("TRUNCATE leasejobs_job, shop_row")
    project.call("timed.enqueue", handler, count, code=code, **SETTINGS)
    project.sql("VACUUM ANALYZE")
    project.sql("CHECKPOINT")
    project.manage("runjobs", "--burst", "--concurrency=16", "-v0", code=code, **SETTINGS)
    [(done, took, rows)] = project.sql(
        """SELECT count(*), max(finished_at) - min(started_at), (SELECT count(*) FROM shop_row)
           FROM leasejobs_job WHERE state = 'done'"""
    )
    assert (done, rows) == (count, count if handler == "write" else 0), (done, rows)
    return count / took.total_seconds()


def compare(releases, handler, rounds, scale):
    what, count, target = DRAINS[handler]
    rates = {name: [] for name in releases}
    for number in range(rounds):
        for name in sorted(releases, reverse=number % 2 == 1):
            rates[name].append(drain_rate(*releases[name], handler, max(1, round(count * scale))))
    ratios = [new / old for new, old in zip(rates["new"], rates["old"], strict=True)]
    new, old = (statistics.median(rates[name]) for name in ("new", "old"))
    print(
        f"{what}: {statistics.median(ratios):.2f} of release 1's rate (target: at least {target})\n"
        f"  {new:,.0f}/s against {old:,.0f}/s; by round: {' '.join(f'{r:.2f}' for r in ratios)}",
        flush=True,
    )


def positive(kind):
    def number(text):
        if not (value := kind(text)) > 0:
            raise argparse.ArgumentTypeError(f"{text} is not above 0")
        return value

    return number


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--scale", type=positive(float), default=1.0, help="shrink every size by this factor")
    add("--rounds", type=positive(int), default=4, help="rounds of each drain (4)")
    add("--only", choices=DRAINS, help="one of the drains")
    options = parser.parse_args()
    with ExitStack() as stack:
        url = (
            os.environ.get("LEASEJOBS_TEST_POSTGRES") or stack.enter_context(Server(**DURABLE)).url
        )
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        releases = {}
        for name, code in {"old": export_release_1(scratch / "release1"), "new": ROOT}.items():
            project = stack.enter_context(new_project(scratch / name, url))
            project.call("timed.create_tables", code=code, **SETTINGS)
            releases[name] = project, code
        for handler in [options.only] if options.only else DRAINS:
            compare(releases, handler, options.rounds, options.scale)


if __name__ == "__main__":
    main()
