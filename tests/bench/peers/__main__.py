"""django-leasejobs beside pgqueuer, django-ox, Celery, Absurd, DBOS, and PostgreSQL alone.

Every handler appends its time to a file, so all are measured alike. A drain is one worker over a
stored backlog, from the first handler to the last. Pickup is from the start of an enqueue to the
handler of an idle worker. Rounds are interleaved, so that noise falls on all contenders alike.
"""

import os
import signal
import statistics
import struct
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager

from tests.bench.harness import run
from tests.support.redis import redis_server
from tests.support.system import HOST
from tests.support.waiting import wait_for
from tests.support.workers import ROOT

from .marks import MARK

ROUNDS = 3
# These drains last only a few seconds, and so vary the most.
NO_OP_ROUNDS = 7
LONGEST_DRAIN = 8
# Each with its backlog, and its threads, or for pgqueuer its batch size.
NO_OP = [
    ("leasejobs", 100_000, 16),
    ("ceiling", 100_000, 1),
    ("pgqueuer", 30_000, 16),
    ("pgqueuer", 50_000, 500),
    ("ox", 3000, 16),
]


class Trial:
    """One contender on empty tables."""

    def __init__(self, bench, name, width, **choices):
        self._marks = bench.directory / "marks"
        self._marks.write_bytes(b"")
        self._env = os.environ | {"PEER": name, "WIDTH": str(width), "MARKS": str(self._marks)}
        self._env |= choices
        bench.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        self.do("install")

    def _command(self, *words):
        return [sys.executable, "-m", "tests.bench.peers.contenders", *map(str, words)]

    def do(self, *words):
        subprocess.run(self._command(*words), env=self._env, cwd=ROOT, check=True)

    def marks(self):
        data = self._marks.read_bytes()
        return list(struct.iter_unpack(MARK.format, data[: len(data) - len(data) % MARK.size]))

    def count(self):
        return self._marks.stat().st_size // MARK.size

    @contextmanager
    def working(self):
        worker = subprocess.Popen(
            self._command("work"), env=self._env, cwd=ROOT, start_new_session=True
        )
        try:
            wait_for(self.count)
            yield
        finally:
            os.killpg(worker.pid, signal.SIGKILL)
            worker.wait()


def drain(bench, name, backlog, width, **choices):
    trial, backlog = Trial(bench, name, width, **choices), max(bench.scaled(backlog), 50)
    trial.do("load", backlog)
    bench.vacuum()
    with trial.working():
        end = time.monotonic() + LONGEST_DRAIN
        wait_for(lambda: trial.count() >= backlog or time.monotonic() > end)
    times = [ran for ran, _ in trial.marks()]
    if "IN_FLIGHT" in choices:  # These end in waves, so count the first wave's second too.
        return len(times) / (max(times) - min(times) + 1)
    return (len(times) - 1) / (max(times) - min(times))


def best_rates(bench, contenders, rounds=ROUNDS, **choices):
    rates = defaultdict(list)
    for _ in range(rounds):
        for name, backlog, width in contenders:
            rates[name, width].append(drain(bench, name, backlog, width, **choices))
    best = defaultdict(float)
    for (name, _), measured in rates.items():
        best[name] = max(best[name], statistics.median(measured))
    return best


def no_op(bench):
    rates = best_rates(bench, NO_OP, NO_OP_ROUNDS)
    for name, rate in rates.items():
        bench.report(f"no-op drain, {name}", rate, unit="/s")
    bench.report("against pgqueuer", rates["leasejobs"] / rates["pgqueuer"], "at least 2.3", "x")
    bench.report("of the ceiling", 100 * rates["leasejobs"] / rates["ceiling"], "80", "%")


def write(bench):
    contenders = [("leasejobs", 20_000, 16), ("ox", 2500, 16)]
    for age, target in (("None", 5), ("0", 15)):
        rates = best_rates(bench, contenders, WRITE="1", CONN_MAX_AGE=age)
        what = f"a row each, CONN_MAX_AGE={age}: {rates['leasejobs']:.0f}/s, ox {rates['ox']:.0f}/s"
        bench.report(what, rates["leasejobs"] / rates["ox"], f"at least {target}", "x")


def celery(bench):
    contenders = [("leasejobs-celery", 30_000, 16), ("celery", 8000, 2), ("celery", 8000, 16)]
    with redis_server() as port:
        rates = best_rates(bench, contenders, BROKER=f"redis://{HOST}:{port}")
    ours, theirs = rates["leasejobs-celery"], rates["celery"]
    what = f"a no-op Celery task: {ours:.0f}/s, on Redis with Celery's worker {theirs:.0f}/s"
    bench.report(what, ours / theirs, "at least 3", "x")


def awaiting(bench):
    contenders = [("leasejobs", 60_000, 8), ("pgqueuer", 60_000, 500)]
    rates = best_rates(bench, contenders, IN_FLIGHT="10000")
    for name, rate in rates.items():
        bench.report(f"each awaits a second, 10,000 at once, {name}", rate, unit="/s")
    bench.report("against pgqueuer", rates["leasejobs"] / rates["pgqueuer"], "at least 1.5", "x")


def steps(bench):
    contenders = [("leasejobs", 6000, 128), ("absurd", 1000, 2), ("absurd", 1000, 4)]
    rates = best_rates(bench, [*contenders, ("dbos", 500, 8), ("dbos", 500, 32)], STEPS="5")
    for name, rate in rates.items():
        bench.report(f"workflows of five steps, {name}", rate, unit="/s")
    ours = rates.pop("leasejobs")
    bench.report("against the faster of them", ours / max(rates.values()), "at least 5", "x")


def pickup(bench):
    waits = defaultdict(list)
    for name in ("leasejobs", "pgqueuer") * ROUNDS:
        trial = Trial(bench, name, 16)
        trial.do("load", 1)
        with trial.working():
            trial.do("trickle", 50)
            wait_for(lambda trial=trial: trial.count() == 51)
        waits[name] += [1000 * (ran - sent) for ran, sent in trial.marks() if sent]
    for name, milliseconds in waits.items():
        bench.report(f"median pickup, {name}", statistics.median(milliseconds), unit="ms")
    ours, theirs = (statistics.median(waits[name]) for name in ("leasejobs", "pgqueuer"))
    bench.report("against pgqueuer's time", ours / theirs, "at most 0.8", "x")


def main(bench):
    bench.run_parts(no_op, pickup, write, celery, awaiting, steps)


if __name__ == "__main__":
    run(main)
