"""`--reload`: a watcher that runs the worker as its child, and replaces it when code changes.

The watcher imports nothing more, so broken code cannot end it. It holds the child's standard input
open, and closing that, or dying, tells the child to hand its jobs back and exit.
"""

import os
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

_WATCHED = "LEASEJOBS_WATCHED"
_LOOK_EVERY = 0.3
_EXIT_WITHIN = 30.0
_NOT_THE_PROJECTS = (Path(__file__).parent.parent, Path(sysconfig.get_path("stdlib")))

_Snapshot = dict[Path, tuple[int, int]]


def is_watched() -> bool:
    """Whether this process is a watcher's child. Ask once: its own children must not inherit it."""
    return os.environ.pop(_WATCHED, None) is not None


def when_dismissed(leave: Callable[[], object]) -> None:
    """In the child, call `leave` from another thread once the watcher wants it gone."""

    def wait() -> None:
        while os.read(0, 1):
            pass
        leave()

    threading.Thread(target=wait, name="reload", daemon=True).start()


class Watcher:
    def __init__(self) -> None:
        self._stopping = False
        self._child: subprocess.Popen[bytes] | None = None
        self._files = set(filter(_is_the_projects, autoreload.iter_all_python_module_files()))
        places = (sys.path[0], *(app.path for app in apps.get_app_configs()))
        roots = set(filter(_is_the_projects, (Path(place).resolve() for place in places)))
        self._roots = [root for root in roots if roots.isdisjoint(root.parents)]

    def run(self) -> int:
        """Keep a worker on the latest code until stopped. Return the status to exit with."""
        logs.logger.info("Watching %s for changes.", ", ".join(sorted(map(str, self._roots))))
        status = 0
        while not self._stopping:
            code = self._snapshot()
            # In a session of its own, so that Ctrl-C reaches it once, through `stop`.
            child = self._child = subprocess.Popen(
                autoreload.get_child_arguments(),
                env=os.environ | {_WATCHED: "1"},
                stdin=subprocess.PIPE,
                start_new_session=True,
            )
            if self._stopping:
                child.terminate()
            self._wait_for_change(child, code)
            ran_to_the_end = self._stopping and child.returncode is None
            status = max(child.wait(), 0) if ran_to_the_end else 0
            _dismiss(child)
        return status

    def stop(self) -> None:
        """Pass a request to stop on to the worker. Safe from a signal handler."""
        self._stopping = True
        if self._child is not None and self._child.returncode is None:
            with suppress(ProcessLookupError):
                self._child.terminate()

    def _wait_for_change(self, child: subprocess.Popen[bytes], code: _Snapshot) -> None:
        pause = _LOOK_EVERY
        while not self._stopping:
            if child.returncode is None and child.poll() is not None and not self._stopping:
                logs.logger.error("The worker has ended. It starts again when the code changes.")
            time.sleep(pause)
            began = time.monotonic()
            if changed := sorted({path for path, _ in code.items() ^ self._snapshot().items()}):
                logs.logger.info("%s changed, so the worker starts afresh.", changed[0])
                for path in changed:
                    # Python would trust it after an edit of the same size in the same second.
                    with suppress(OSError):
                        Path(cache_from_source(str(path))).unlink()
                return
            pause = min(max(_LOOK_EVERY, 5 * (time.monotonic() - began)), 3.0)

    def _snapshot(self) -> _Snapshot:
        snapshot = {}
        for path in self._files.union(*map(_sources, self._roots)):
            with suppress(OSError):
                stat = path.stat()
                snapshot[path] = stat.st_mtime_ns, stat.st_size
        return snapshot


def _dismiss(child: subprocess.Popen[bytes]) -> None:
    try:
        child.communicate(timeout=_EXIT_WITHIN)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()


def _is_the_projects(path: Path) -> bool:
    installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return not installed and not any(map(path.is_relative_to, _NOT_THE_PROJECTS))


def _sources(root: Path) -> Iterator[Path]:
    for directory, children, files in os.walk(root):
        if "pyvenv.cfg" in files and directory != str(root):
            children.clear()
            continue
        children[:] = [
            name
            for name in children
            if not name.startswith(".") and name not in {"__pycache__", "node_modules"}
        ]
        # Editors keep their drafts and locks in hidden files.
        yield from (Path(directory, n) for n in files if n.endswith(".py") and n[0] != ".")
