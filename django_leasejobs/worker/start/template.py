"""Starting a child by forking a template: a copy of this process from before the worker began.

The coordinator does not fork children itself, because it has threads, connections and the other
children's pipes. Each child's parent is a small process that only reports how the child ended.
"""

import gc
import logging
import os
import pickle
import select
import signal
import socket
import sys
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from logging.handlers import QueueListener
from typing import Any, NoReturn

from django.db import connections

from django_leasejobs.db.connections import is_postgres

from . import boot, child, log_listeners

_ANSWER_WITHIN = 5.0
_NUMBER_SIZE = 4
# What a copy must neither use nor close, since the original goes on using it.
_inherited: list[object] = []


class ForkedChild:
    """The part of `subprocess.Popen` that a worker uses, for a child of the template."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self.returncode: int | None = None
        if (pid := self._read_number()) is None:
            raise OSError("the process that forks runners has ended")
        self.pid = pid

    def poll(self) -> int | None:
        return self.wait(0)

    def wait(self, timeout: float) -> int | None:
        if self.returncode is None:
            poll = select.poll()
            poll.register(self._channel, select.POLLIN)
            if poll.poll(timeout * 1000):
                if (status := self._read_number()) is None:  # Its parent was killed.
                    self.send_signal(signal.SIGKILL)
                self.returncode = -signal.SIGKILL if status is None else status
                self._channel.close()
        return self.returncode

    def send_signal(self, number: int) -> None:
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def _read_number(self) -> int | None:
        data = self._channel.recv(_NUMBER_SIZE)
        return int.from_bytes(data, signed=True) if data else None


class Template:
    def __init__(self) -> None:
        for connection in connections.all(initialized_only=True):
            # SQLite's record of its locks would be wrong in a copy.
            if not is_postgres(connection) and not connection.in_atomic_block:
                connection.close()
        _flush()
        listeners = log_listeners.running()
        self._requests, theirs = socket.socketpair()
        self._requests.settimeout(_ANSWER_WITHIN)

        def serve() -> None:
            self._requests.close()
            _serve(theirs, listeners)

        with theirs:
            self._pid = _fork(serve)

    def spawn(self, startup: dict[str, Any]) -> ForkedChild:
        channel, theirs = socket.socketpair()
        channel.settimeout(_ANSWER_WITHIN)
        try:
            with theirs:
                socket.send_fds(self._requests, [b"."], [theirs.fileno(), *startup["fds"].values()])
            channel.sendall(pickle.dumps(startup))
            return ForkedChild(channel)
        except OSError:
            channel.close()
            raise

    def close(self) -> None:
        self._requests.close()
        with suppress(ChildProcessError, ProcessLookupError):
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)


def _serve(requests: socket.socket, listeners: list[QueueListener]) -> None:
    """The template's life. It ends when the coordinator closes the socket, or dies."""
    gc.freeze()  # A finalizer could delete the original's temporary files.
    for connection in connections.all(initialized_only=True):
        _inherited.append(connection)
        del connections[connection.alias]
    with open(os.devnull) as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    signal.set_wakeup_fd(-1)
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGCHLD:
        signal.signal(number, signal.SIG_IGN)
    requests.settimeout(None)
    while fds := socket.recv_fds(requests, 1, 32)[1]:

        def watch() -> None:
            requests.close()
            _watch_child(socket.socket(fileno=fds[0]), fds[1:], listeners)

        with suppress(OSError):  # The coordinator sees the channel close, and tries again.
            _fork(watch)
        for fd in fds:
            os.close(fd)


def _watch_child(channel: socket.socket, fds: list[int], listeners: list[QueueListener]) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with channel.makefile("rb") as file:
        startup = pickle.load(file)
    startup["fds"] = dict(zip(startup["fds"], fds, strict=True))

    def run() -> None:
        (os.setsid if startup["session"] else os.setpgrp)()
        boot.set_signals(startup["fds"]["stacks"])
        with channel:
            channel.sendall(os.getpid().to_bytes(_NUMBER_SIZE))
        with log_listeners.restarted(listeners):
            child.run(startup)
        logging.shutdown()

    pid = _fork(run)
    for fd in fds:
        os.close(fd)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(OSError):
        channel.sendall(status.to_bytes(_NUMBER_SIZE, signed=True))


def _fork(work: Callable[[], None]) -> int:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # About threads.
        pid = os.fork()
    if not pid:
        _run_and_exit(work)
    return pid


def _run_and_exit(work: Callable[[], None]) -> NoReturn:
    """A copy never returns to the program that it was copied from, nor runs its exit handlers."""
    status = 1
    try:
        work()
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        _flush()
        os._exit(status)


def _flush() -> None:
    for stream in sys.stdout, sys.stderr:
        with suppress(Exception):
            stream.flush()
