"""A runner: the child process whose threads run handlers. It never claims, renews or records."""

import faulthandler
import gc
import itertools
import os
import resource
import select
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from django.db import connections

from django_leasejobs import conf
from django_leasejobs.core import logs
from django_leasejobs.core.running_job import RunningJob
from django_leasejobs.db.connections import cut, worker_settings
from django_leasejobs.db.watchdog import Watchdog
from django_leasejobs.store.claim import Claim, Lease
from django_leasejobs.store.finish import Setback

from . import blame, protocol
from .execution import execute
from .housekeeping import Housekeeper
from .plan import Plan
from .protocol import Message

DUMP_SIGNAL = signal.SIGUSR1
_PROGRESS_EVERY = 0.5
_QUICK = 0.0001
_MAKE_WAY_FOR = 0.02


def main(brief: dict[str, Any]) -> None:
    """Run with Django set up, until told to exit. `brief` comes from `process.RunnerProcess`."""
    plan = Plan(**brief["plan"])
    for fd in brief["fds"].values():
        os.set_inheritable(fd, False)
    # These work without the GIL, so they show a stack even for a handler that is stuck in C.
    faulthandler.enable(brief["fds"]["stacks"])
    signal.signal(DUMP_SIGNAL, signal.SIG_DFL)  # Chained to, so that the dump ends the process.
    faulthandler.register(DUMP_SIGNAL, brief["fds"]["stacks"], chain=True)
    os.register_at_fork(after_in_child=_heed_signals)
    # The coordinator also knows handlers that only the URLconf imports, through the system checks.
    for module in set(brief["modules"]) - {"__main__"}:
        with suppress(ModuleNotFoundError):  # A deploy has removed it since.
            import_module(module)
    connections.close_all()
    for alias, settings in connections.settings.items():
        # The name is the coordinator's, which differs under a test runner.
        settings.update(worker_settings(settings, plan.patience), NAME=brief["databases"][alias])
    logs.configure(plan.verbosity)
    gc.freeze()  # What start-up made lives on, so the collector need not go through it again.
    _or_exit(Runner(plan, brief["fds"]["reports"]).serve, brief["fds"]["commands"])


def _heed_signals() -> None:
    """A runner ignores these, but a handler's forked child must obey its `terminate()`."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)


def _or_exit(loop: Callable[[int], None], argument: int) -> None:
    try:
        loop(argument)
    except BaseException:
        traceback.print_exc()
        os._exit(os.EX_SOFTWARE)  # Better replaced than a thread short.


class Runner:
    def __init__(self, plan: Plan, reports: int) -> None:
        self._plan = plan
        self._reports = reports
        self._pid = os.getpid()
        self._waiting: SimpleQueue[tuple[float, tuple[Any, ...]]] = SimpleQueue()
        self._running: dict[Lease, RunningJob] = {}
        self._saving: dict[Lease, threading.Event] = {}
        self._progress_sent: dict[Lease, object] = {}
        self._housekeepers: list[Housekeeper] = []
        self._watchdog = Watchdog(plan.patience)
        self._starts = itertools.count(1)
        self._accepting = True
        self._sprinter, self._sprinted_at = 0, 0.0
        self._sending = threading.Lock()

    # The main thread: takes the coordinator's commands.

    def serve(self, commands: int) -> None:
        for number in range(1, self._plan.concurrency + 1):
            name, work = f"leasejobs-{number}", (self._work, number)
            threading.Thread(target=_or_exit, args=work, name=name, daemon=True).start()
        self._say((protocol.READY,))
        reader, poll, progress_due = protocol.Reader(), select.poll(), 0.0
        poll.register(commands, select.POLLIN)
        while True:
            if poll.poll(_PROGRESS_EVERY * 1000):
                if not (data := os.read(commands, 1 << 20)):
                    os.killpg(0, signal.SIGKILL)  # The coordinator is gone, and so are the leases.
                for kind, *details in reader.feed(data):
                    if kind == protocol.EXIT:
                        return
                    self._obey(kind, details)
            if time.monotonic() >= progress_due:
                progress_due = time.monotonic() + _PROGRESS_EVERY
                self._send_progress()

    def _obey(self, kind: int, details: list[Any]) -> None:
        if kind == protocol.JOBS:
            for row in details[1]:
                self._waiting.put((details[0], row))
        elif kind == protocol.STOP and (job := self._running.get(details[0])):
            job.request_stop(details[1])
            self._say((protocol.STOPPING, details[0], [job.loop_thread] if job.loop_thread else []))
        elif kind == protocol.SAVED and (saved := self._saving.get(details[0])):
            saved.set()
        elif kind == protocol.RECALL:
            self._accepting = False
            self._hand_back_waiting()
        elif kind == protocol.RECONNECT:
            for housekeeper in self._housekeepers:
                for connection in housekeeper.connections:
                    if connection.alias == conf.alias():
                        cut(connection)

    def _hand_back_waiting(self) -> None:
        try:
            while True:
                claim = Claim(*self._waiting.get_nowait()[1])
                self._say(_report(blame.unstarted(claim), 0.0))
        except Empty:
            pass

    def _send_progress(self) -> None:
        now = {lease: job.progress for lease, job in self._running.copy().items()}
        for lease, progress in now.items():
            if progress and progress != self._progress_sent.get(lease):
                self._say((protocol.PROGRESS, lease, *progress))
        self._progress_sent = dict(now)

    # The other threads: each runs one job after another.

    def _work(self, number: int) -> None:
        housekeeper, thread = Housekeeper(self._watchdog), threading.get_ident()
        self._housekeepers.append(housekeeper)
        unsent: list[Message] = []
        while True:
            try:
                start_by, row = self._waiting.get(block=not unsent)
            except Empty:
                self._send(unsent, number)
                continue
            job = RunningJob(tuple.__new__(Claim, row), self._store_checkpoint)
            lease, began = row[2:4], time.monotonic()
            if began <= start_by and self._may_start(unsent):
                self._running[lease] = job
                # One write carries the last outcome and this start. It comes before the second
                # look at the clock: what the coordinator has not heard of by then never starts.
                unsent.append((protocol.STARTED, lease, began, thread))
                self._send(unsent, number)
                if time.monotonic() <= start_by:
                    self._run(job, housekeeper, began, unsent)
                    del self._running[lease]
                    self._make_way(number, began, unsent)
                    continue
                del self._running[lease]
            unsent.append(_report(blame.unstarted(job.claim), 0.0))

    def _make_way(self, number: int, began: float, unsent: list[Message]) -> None:
        """Over very quick jobs, threads only pass the GIL around. One alone is faster."""
        now = time.monotonic()
        if now - began > _QUICK:
            return
        if self._sprinter == number or now - self._sprinted_at > 5 * _QUICK:
            self._sprinter, self._sprinted_at = number, now
        else:
            self._send(unsent, number)
            time.sleep(_MAKE_WAY_FOR)

    def _run(
        self, job: RunningJob, housekeeper: Housekeeper, began: float, unsent: list[Message]
    ) -> None:
        outcome = housekeeper.prepare(began).run(execute, job, self._exit_if_forked)
        self._exit_if_forked()
        housekeeper.tidy(job.claim)
        seconds, lease = time.monotonic() - began, job.claim.lease
        if job.progress:
            unsent.append((protocol.PROGRESS, lease, *job.progress))
        if isinstance(outcome, Setback):
            unsent.append(_report(outcome, seconds))
        else:
            unsent.append((protocol.DONE, lease, outcome.result, outcome.stored, seconds))
        if (limit := self._plan.max_memory) and self._accepting and _megabytes() > limit:
            self._retire(unsent, f"uses more than {limit} MB")

    def _exit_if_forked(self, error: BaseException | None = None) -> None:
        """A handler's forked child that comes back here must not speak for the job."""
        if os.getpid() != self._pid:
            status = error.code if isinstance(error, SystemExit) else error
            os._exit(status if isinstance(status, int) else status is not None)

    def _may_start(self, unsent: list[Message]) -> bool:
        if self._accepting and (limit := self._plan.max_jobs):
            if (number := next(self._starts)) == limit:
                self._retire(unsent, f"has started {limit:,} jobs")
            return number <= limit
        return self._accepting

    def _retire(self, unsent: list[Message], why: str) -> None:
        self._accepting = False
        unsent.append((protocol.FULL, why))

    def _store_checkpoint(self, claim: Claim, text: str) -> None:
        lease = claim.lease
        if (job := self._running.get(lease)) is None:
            return
        # A handler's own threads take turns. setdefault is atomic.
        with vars(job).setdefault("_saving", threading.Lock()):
            saved = self._saving[lease] = threading.Event()
            self._say((protocol.CHECKPOINT, lease, text))
            saved.wait()
            del self._saving[lease]

    def _say(self, message: Message) -> None:
        """Send from a thread that has no sender number of its own."""
        with self._sending:
            self._send([message], 0)

    def _send(self, messages: list[Message], sender: int) -> None:
        for frame in protocol.frames(messages, sender):
            os.write(self._reports, frame)
        messages.clear()


def _report(setback: Setback, seconds: float) -> Message:
    error = setback.error and tuple(setback.error)
    return (protocol.SETBACK, setback[:2], setback[:-1], error, seconds)


def _megabytes() -> float:
    """The memory that this process has resident, or on macOS the most that it has had."""
    if sys.platform == "linux":
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return pages * resource.getpagesize() / 2**20
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
