"""`--reload`: a watcher runs the worker as its child process, and restarts it when code changes.

The watcher imports no more code, so broken code cannot crash it. The child connects to a socket
of the watcher's, which leaves standard input to a debugger. When that socket closes, or the watcher
dies, the child releases its jobs and exits. Django's reloader does not serve here: it ignores new
and deleted files, and exits without a clean stop.
"""

import os
import socket
import subprocess
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path

from django.apps import apps
from django.utils import autoreload

from django_leasejobs.core import logs

from .start import program

_CHILD_MARK = "LEASEJOBS_WATCHED"  # It holds the port.
_HOST = "127.0.0.1"
_POLL_INTERVAL = 0.3
_EXIT_TIMEOUT = 30.0
_SKIPPED_DIRECTORIES = {"__pycache__", "node_modules"}
_LIBRARY_ROOTS = (Path(__file__).parent.parent, Path(sysconfig.get_path("stdlib")))

_Snapshot = dict[Path, tuple[int, int]]


def watcher_port() -> int | None:
    """The port of this process's watcher, if it has one. Clears it, as runners must not get it."""
    port = os.environ.pop(_CHILD_MARK, None)
    return int(port) if port else None


def on_restart(port: int, stop: Callable[[], object]) -> None:
    """In the child, call `stop` from another thread when the watcher closes its socket."""

    def wait() -> None:
        with suppress(OSError), socket.create_connection((_HOST, port), timeout=None) as lifeline:
            lifeline.recv(1)
        stop()

    threading.Thread(target=wait, name="reload", daemon=True).start()


class Watcher:
    def __init__(self, *, pass_input: bool) -> None:
        self._input = None if pass_input else subprocess.DEVNULL
        self._stopping = False
        self._child: subprocess.Popen[bytes] | None = None
        started = program.parse(sys.orig_argv)
        self._directory = program.first_directory(started) if started else None
        self._command = [sys.executable, *sys.orig_argv[1:]]
        if self._directory is None:
            self._command = list(map(str, autoreload.get_child_arguments()))
        self._files = set(filter(_in_project, autoreload.iter_all_python_module_files()))
        places = (sys.path[0], *(app.path for app in apps.get_app_configs()))
        roots = set(filter(_in_project, (Path(place).resolve() for place in places)))
        self._roots = [root for root in roots if roots.isdisjoint(root.parents)]

    def run(self) -> int:
        """Keep a worker on the latest code until stopped. Return the status to exit with."""
        logs.logger.info("Watching %s for changes.", ", ".join(sorted(map(str, self._roots))))
        status = 0
        while not self._stopping:
            code = self._snapshot()
            # Never accepted: closing it resets the connection that waits.
            lifeline = socket.create_server((_HOST, 0))
            # The child gets its own session, so that Ctrl-C reaches it only once, through `stop`.
            child = self._child = subprocess.Popen(
                self._command,
                cwd=self._directory,
                env=program.first_environment() | {_CHILD_MARK: str(lifeline.getsockname()[1])},
                stdin=self._input,
                start_new_session=True,
            )
            if self._stopping:
                child.terminate()
            self._wait_for_change(child, code)
            stopped_on_request = self._stopping and child.returncode is None
            status = max(child.wait(), 0) if stopped_on_request else 0
            lifeline.close()
            _end_child(child)
        return status

    def stop(self) -> None:
        """Pass a request to stop on to the worker. Safe from a signal handler."""
        self._stopping = True
        # On Windows, Ctrl-C reaches the child by itself, and `terminate` would kill it.
        if self._child is not None and self._child.returncode is None and sys.platform != "win32":
            with suppress(ProcessLookupError):
                self._child.terminate()

    def _wait_for_change(self, child: subprocess.Popen[bytes], code: _Snapshot) -> None:
        pause = _POLL_INTERVAL
        while not self._stopping:
            if child.returncode is None and child.poll() is not None and not self._stopping:
                logs.logger.error("The worker has ended. It starts again when the code changes.")
            time.sleep(pause)
            began = time.monotonic()
            if changed := sorted({path for path, _ in code.items() ^ self._snapshot().items()}):
                logs.logger.info("%s changed, so the worker starts afresh.", changed[0])
                for path in changed:
                    # Python would reuse the .pyc after an edit of the same size in the same second.
                    with suppress(OSError):
                        Path(cache_from_source(str(path))).unlink()
                return
            # Scan a large project less often.
            pause = min(max(_POLL_INTERVAL, 5 * (time.monotonic() - began)), 3.0)

    def _snapshot(self) -> _Snapshot:
        snapshot = {}
        for path in self._files.union(*map(_source_files, self._roots)):
            with suppress(OSError):
                stat = path.stat()
                snapshot[path] = stat.st_mtime_ns, stat.st_size
        return snapshot


def _end_child(child: subprocess.Popen[bytes]) -> None:
    try:
        child.wait(timeout=_EXIT_TIMEOUT)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()


def _in_project(path: Path) -> bool:
    installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return not installed and not any(map(path.is_relative_to, _LIBRARY_ROOTS))


def _source_files(root: Path) -> Iterator[Path]:
    for directory, children, files in os.walk(root):
        if "pyvenv.cfg" in files and directory != str(root):
            children.clear()
            continue
        children[:] = [n for n in children if n[0] != "." and n not in _SKIPPED_DIRECTORIES]
        # Editors keep their drafts and locks in hidden files.
        yield from (Path(directory, n) for n in files if n.endswith(".py") and n[0] != ".")
