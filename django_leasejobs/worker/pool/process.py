"""A child as the operating system sees it: spawning it, its pipes, its stacks and its end."""

import fcntl
import linecache
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress

from django_leasejobs.worker import protocol
from django_leasejobs.worker.config import WorkerConfig
from django_leasejobs.worker.protocol import Message
from django_leasejobs.worker.start import child, launch

from . import orphans

_PIPE_SIZE = 1 << 20
_IN_ASYNC_HANDLER = re.compile(
    r"hread 0x(\w+) .*\n(?:  .*\n)*?  .*awaiting\.py.* in await_handler\n"
)
_RUNNER = "django_leasejobs.worker.runner.main.main"


class RunnerProcess:
    """A child in a process group of its own, so that ending it ends its subprocesses too.

    The child calls the function at the dotted path `main`. `name` is for logs and for `ps`.
    """

    def __init__(self, config: WorkerConfig, main: str = _RUNNER, name: str = "runner") -> None:
        self.name = name
        their_commands, self.commands = os.pipe()
        self.reports, their_reports = os.pipe()
        their_lifeline, self._lifeline = os.pipe()
        self._stacks = tempfile.TemporaryFile()  # noqa: SIM115
        self._reader = protocol.Reader()
        self.unsent = bytearray()
        self.hung_up = False
        self._unread: list[Message] = []
        # The overlap guard's thread uses the pipes too.
        self._lock, self._closed = threading.RLock(), False
        theirs = {"commands": their_commands, "reports": their_reports, "lifeline": their_lifeline}
        try:
            fds = theirs | {"stacks": self._stacks.fileno()}
            self._process = launch.spawn(
                main, f"leasejobs-{name}", config, fds, session=main == _RUNNER
            )
            self.pid = self._process.pid
            self._mark = orphans.mark(self.pid)
            _kill_when_we_exit(their_lifeline, self.pid)
        except OSError:
            self._close()
            raise
        finally:
            for fd in theirs.values():
                os.close(fd)
        for fd in (self.commands, self.reports):
            os.set_blocking(fd, False)
            with suppress(AttributeError, OSError):
                fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)

    def send(self, *message: object) -> None:
        """Never blocks: a runner that does not read must not hold up renewals."""
        with self._lock:
            if not self._closed:
                self.unsent += b"".join(protocol.frames([message]))
                self.flush()

    def flush(self) -> None:
        try:
            with self._lock:
                del self.unsent[: os.write(self.commands, self.unsent)]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self.unsent.clear()

    def receive(self) -> list[Message]:
        """Everything that the runner had written before this call."""
        with self._lock:
            messages, self._unread = self._unread + self._read(), []
        return messages

    def peek(self) -> list[Message]:
        """What `receive` will return next."""
        with self._lock:
            if not self._closed:
                self._unread += self._read()
            return list(self._unread)

    def _read(self) -> list[Message]:
        try:
            data = os.read(self.reports, _PIPE_SIZE)
        except BlockingIOError:
            return []
        if not data and not self.hung_up:
            self.hung_up = True
            self.kill()
        return self._reader.feed(data)

    def status(self) -> int | None:
        return self._process.poll()

    def how_it_ended(self) -> str:
        """The end of a sentence that begins "The runner"."""
        status = self._process.returncode or 0
        if status >= 0:
            return f"exited with status {status}"
        try:
            return f"was killed by {signal.Signals(-status).name} (signal {-status})"
        except ValueError:
            return f"was killed by signal {-status}"

    def end_with_stacks(self) -> None:
        """Make the runner write its threads' stacks, and then die."""
        self._process.send_signal(child.DUMP_SIGNAL)

    def request_stacks(self) -> None:
        """Make the child write its threads' stacks, and go on."""
        self._process.send_signal(signal.SIGWINCH)

    def main_stack(self) -> str:
        """Where the main thread was when the child crashed, or was last asked for its stacks."""
        dump = self._dump()
        threads = re.findall(r"hread 0x(\w+) ", dump)
        return _stack_of(int(threads[-1], 16), dump) if threads else ""

    def _dump(self) -> str:
        return os.pread(self._stacks.fileno(), _PIPE_SIZE, 0).decode(errors="replace")

    def stack(self, threads: tuple[int, ...], *, alone: bool) -> str:
        """Where a job's threads were when the runner crashed, or was asked for its stacks.

        If the job ran `alone`, any event loop that was inside a handler belongs to it.
        """
        dump = self._dump()
        loops = [int(thread, 16) for thread in _IN_ASYNC_HANDLER.findall(dump)] if alone else []
        return "".join(_stack_of(thread, dump) for thread in dict.fromkeys([*threads, *loops]))

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)

    def kill_descendants(self) -> None:
        """Kill all the runner's subprocesses, even those that moved to a session of its own."""
        self.kill()
        if self._mark is not None:
            orphans.kill(self._mark)

    def close(self) -> None:
        self.kill()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._close()

    def _close(self) -> None:
        with self._lock:
            self._closed = True
        for fd in (self.commands, self.reports, self._lifeline):
            os.close(fd)
        self._stacks.close()


def _kill_when_we_exit(lifeline: int, group: int) -> None:
    """Have Linux kill the runner's whole group when this process ends, however it ends.

    The kernel signals a pipe's owner when the other end closes. Elsewhere the runner sees its
    command pipe close, for which it needs the GIL.
    """
    if sys.platform == "linux":
        with suppress(ProcessLookupError):
            fcntl.fcntl(lifeline, fcntl.F_SETOWN, -group)
            fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _stack_of(thread: int, dump: str) -> str:
    """One thread's part of faulthandler's dump, in the order and form of a traceback."""
    sections = re.findall(rf"hread 0x0*{thread:x} .*\n((?:  .*\n)*)", dump)
    if not sections or "File" not in sections[-1]:
        return ""
    lines = ["Stack (most recent call last):\n"]
    for path, line, name in reversed(re.findall(r'File "(.*)", line (\d+) in (.*)', sections[-1])):
        lines.append(f'  File "{path}", line {line}, in {name}\n')
        if source := linecache.getline(path, int(line)).strip():
            lines.append(f"    {source}\n")
    return "".join(lines)
