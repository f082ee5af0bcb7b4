"""Real `runjobs` processes, working on the test's database."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
from django.db import connections

from .waiting import TIMEOUT, wait_for

ROOT = Path(__file__).resolve().parents[2]
READY = "is ready"
# Longer than the second in which a worker takes two signals for one.
SIGNALS_ARE_ONE = 1.5
DJANGO = ("-m", "django")


def environment(*, settings=None, env=None, database=None):
    """The environment in which a Django process uses this test's databases.

    `settings` (JSON values) replace those of tests/settings.py; the test's own overrides do not
    carry over. `database` replaces keys of the default database, and `env` adds variables.
    """
    databases = {alias: dict(connections[alias].settings_dict) for alias in connections}
    databases["default"] |= database or {}
    return {
        **os.environ,
        "DJANGO_SETTINGS_MODULE": "tests.settings",
        "LEASEJOBS_TEST_SETTINGS": json.dumps({"DATABASES": databases} | (settings or {})),
        "PYTHONUNBUFFERED": "1",
        "PYTHONDONTWRITEBYTECODE": "",  # Compiling the package would double every start.
        "PYTHONWARNINGS": "error::DeprecationWarning,error::PendingDeprecationWarning",
        **(env or {}),
    }


class Workers:
    """The `workers` fixture. Keyword arguments are those of `environment`."""

    def __init__(self, directory):
        self._directory = directory
        self.started = []

    def start(self, *flags, wait=True, **options):
        """Start `runjobs` and, unless `wait` is false, wait until it is ready."""
        __tracebackhide__ = True
        worker = self.manage("runjobs", *flags, **options)
        if wait:
            worker.wait_for_output(READY)
        return worker

    def burst(self, *flags, timeout=TIMEOUT, **options):
        """Run `runjobs --burst` to its end, which must be a clean one, and return the worker."""
        __tracebackhide__ = True
        worker = self.manage("runjobs", "--burst", *flags, **options)
        if status := worker.wait(timeout):
            raise AssertionError(f"{worker} ended with status {status}.")
        return worker

    def manage(self, *arguments, cwd=ROOT, program=DJANGO, stdin=subprocess.DEVNULL, **options):
        """Start any management command, and return at once. `program` is what Python runs."""
        log = self._directory / f"{len(self.started)}.log"
        self.started.append(Worker(arguments, environment(**options), log, cwd, program, stdin))
        return self.started[-1]

    def close(self):
        """End every process, and print its output, which pytest shows if the test failed."""
        for worker in self.started:
            worker.kill()
        for worker in self.started:
            print(f"--- {worker}\n{worker.output[-20_000:]}")


class Worker:
    """A management command in a session of its own, with everything that it starts."""

    def __init__(self, arguments, env, log, cwd=ROOT, program=DJANGO, stdin=subprocess.DEVNULL):
        self._arguments = [str(argument) for argument in arguments]
        self._log = log
        with log.open("ab") as file:
            self._popen = subprocess.Popen(
                [sys.executable, *program, *self._arguments],
                cwd=cwd,
                env=env,
                stdin=stdin,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        self.pid = self._popen.pid
        # Remembered, since orphans cannot be found again. psutil tells a reused pid apart.
        self._family = [psutil.Process(self.pid)]

    def __repr__(self):
        return f"`{' '.join(self._arguments)}` (pid {self.pid})"

    @property
    def output(self):
        """Standard output and standard error so far, runners' included."""
        return self._log.read_text(errors="replace")

    @property
    def returncode(self):
        """The exit status, the signal's number negated, or None while it runs."""
        return self._popen.poll()

    def wait_for_output(self, text, timeout=TIMEOUT, *, count=1):
        """Wait until `text` has appeared `count` times. Fails at once if the worker has ended."""
        __tracebackhide__ = True
        wait_for(
            lambda: self.returncode is not None or self.output.count(text) >= count,
            timeout,
            what=f"{self} to print {text!r}",
        )
        self.processes()
        if self.output.count(text) < count:
            raise AssertionError(f"{self} ended with status {self.returncode} before {text!r}.")

    def wait(self, timeout=TIMEOUT):
        """Wait for the coordinator to end, and return `returncode`."""
        __tracebackhide__ = True
        self.processes()
        wait_for(lambda: self.returncode is not None, timeout, what=f"{self} to end")
        return self.returncode

    def processes(self):
        """The living coordinator and descendants, as `psutil.Process` objects, parents first."""
        found = []
        for process in self._family:
            if process not in found:
                with suppress(psutil.NoSuchProcess):
                    found += [process, *process.children(recursive=True)]
        self._family = [process for process in dict.fromkeys(found) if _status(process)]
        return self._family

    def runner_pids(self):
        """The coordinator's living children that lead a session of their own."""
        pids = []
        for process in self.processes():
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                if process.ppid() == self.pid and os.getsid(process.pid) == process.pid:
                    pids.append(process.pid)
        return pids

    def signal(self, number):
        """Signal the coordinator alone."""
        self.processes()
        self._popen.send_signal(number)

    def signal_group(self, number):
        """Signal the coordinator's process group, as Ctrl-C does."""
        self.processes()
        if self.returncode is None:
            os.killpg(self.pid, number)

    def signal_twice(self):
        """As under `uv run`, which passes on what the group got. Two kinds cannot be merged."""
        self.signal_group(signal.SIGINT)
        self.signal(signal.SIGTERM)

    def freeze(self):
        """Stop the coordinator and all its descendants, as when a machine is suspended."""

        def all_stopped():
            # Look again after each round: a process may have forked before it stopped.
            running = [p for p in self.processes() if _status(p) != psutil.STATUS_STOPPED]
            _send(running, signal.SIGSTOP)
            return not running

        with _no_one_else_in_sqlite():
            wait_for(all_stopped, what=f"{self} to freeze")

    def thaw(self):
        _send(reversed(self.processes()), signal.SIGCONT)

    def kill(self):
        """SIGKILL the coordinator and all its descendants, as when a machine is lost."""

        def all_gone():
            _send(living := self.processes(), signal.SIGKILL)
            return not living

        # Frozen first, the coordinator cannot start a runner that would be missed.
        _send(self.processes(), signal.SIGSTOP)
        wait_for(all_gone, what=f"{self} to die")
        self._popen.wait()


@contextmanager
def _no_one_else_in_sqlite():
    """A process that froze in the middle of a statement would keep the whole database locked."""
    default = connections["default"]
    if default.vendor != "sqlite":
        yield
        return
    with closing(sqlite3.connect(default.settings_dict["NAME"], timeout=TIMEOUT)) as own:
        own.execute("BEGIN EXCLUSIVE")
        yield


def _status(process):
    """psutil's status of a process, or None if it has ended."""
    with suppress(psutil.NoSuchProcess):
        if process.is_running() and (status := process.status()) != psutil.STATUS_ZOMBIE:
            return status
    return None


def _send(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
