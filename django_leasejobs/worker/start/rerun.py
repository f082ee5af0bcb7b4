"""Starting a child by running the coordinator's command line again. It gets the code on disk."""

import os
import pickle
import re
import socket
import subprocess
import sys
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from django.core.management import CommandError, ManagementUtility, get_commands

from . import boot, program, same_settings

# Set only in a process whose command line is the command that set Django up.
_first_settings: dict[str, Any] | None = None


def before_apps_load() -> None:
    """A coordinator notes its settings here, and a child takes them before any app reads them."""
    global _first_settings  # noqa: PLW0603
    pid, _, fd = os.environ.get(boot.VARIABLE, "").partition(":")
    if pid == str(os.getpid()):
        same_settings.apply(boot.read_startup(int(fd))["settings"])
    elif _is_worker_command_line():
        _first_settings = same_settings.read()


def take_startup() -> dict[str, Any] | None:
    """In a child, what its coordinator sent. In any other process, None."""
    pid, _, fd = os.environ.pop(boot.VARIABLE, "").partition(":")
    if not pid:
        return None
    if pid != str(os.getpid()):
        raise CommandError(
            "A runner's start-up code started another worker. Each runner repeats what manage.py "
            "does, unless the worker is started with call_command('runjobs')."
        )
    startup = boot.read_startup(int(fd))
    os.close(int(fd))
    return startup


def is_whole_program() -> bool:
    """Whether this process did nothing with Django before the worker, and ends with it."""
    return _first_settings is not None


class Rerun:
    def __init__(self, started: program.Program, directory: str) -> None:
        self._flags, self._directory = started.flags, directory
        self._environment = program.first_environment()
        target, name = started.target, "-c"
        first_path = directory if started.kind == "module" else ""
        if started.kind == "script":
            # Links are followed now, since a deploy may point them at another release.
            script, name = Path(directory, target), target
            target, first_path = (
                str(script.parent.resolve() / script.name),
                str(script.resolve().parent),
            )
        self._program = {
            "kind": started.kind,
            "target": target,
            "argv": [name, *started.arguments],
            "first_path": first_path,
        }

    @classmethod
    def if_safe(cls) -> "Rerun | None":
        """None if a second run could repeat the program's other work, or could not succeed."""
        started = program.parse(sys.orig_argv)
        if started is None or not is_whole_program() or _holds_port_or_lock():
            return None
        if get_commands().get(started.arguments[0]) != "django_leasejobs":
            return None
        if (directory := program.first_directory(started)) is None:
            return None
        if started.kind == "script" and not Path(directory, started.target).is_file():
            return None
        return cls(started, directory)

    def spawn(self, startup: dict[str, Any]) -> subprocess.Popen[bytes]:
        with _unnamed_file() as file:
            extra = {"program": self._program, "settings": _first_settings}
            pickle.dump(startup | extra | {"environment": dict(os.environ)}, file)
            file.flush()
            return subprocess.Popen(
                [sys.executable, *self._flags, boot.__file__, startup["title"], str(file.fileno())],
                cwd=self._directory,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                pass_fds=[file.fileno(), *startup["fds"].values()],
                start_new_session=startup["session"],
                process_group=None if startup["session"] else 0,
            )

    def close(self) -> None:
        pass


def _is_worker_command_line() -> bool:
    for frame, _ in traceback.walk_stack(None):
        if frame.f_code is ManagementUtility.execute.__code__:
            arguments = list(frame.f_locals["self"].argv[1:])
            started = program.parse(sys.orig_argv)
            is_worker = arguments[:1] in (["runjobs"], ["leasejobs"])
            return is_worker and started is not None and started.arguments == arguments
    return False


def _holds_port_or_lock() -> bool:
    for entry in Path("/dev/fd").iterdir():
        with suppress(OSError):
            if os.get_inheritable(fd := int(entry.name)):
                continue  # It came from the process that started this one.
            if entry.is_socket():
                # Wrapping the socket may change its mode, if there is a default timeout.
                blocking = os.get_blocking(fd)
                with socket.socket(fileno=os.dup(fd)) as probe:
                    os.set_blocking(fd, blocking)
                    if probe.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                        return True
            elif re.search(r"(?m)^lock:.* WRITE ", Path(f"/proc/self/fdinfo/{fd}").read_text()):
                return True
    return False


def _unnamed_file() -> IO[bytes]:
    # Settings hold secrets, which should not reach a disk. macOS and conda's Python lack the call.
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("leasejobs"), "wb")
    return tempfile.TemporaryFile()
