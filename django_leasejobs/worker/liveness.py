"""The worker's liveness probes, by HTTP and by file. They never query the database.

A probe passes as long as the coordinator's loop keeps running.
"""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from django_leasejobs.core import logs
from django_leasejobs.db.connections import longest_connect
from django_leasejobs.db.sockets import readable
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.values.durations import describe

from .config import WorkerConfig

_TOUCH_INTERVAL = 1.0
_POLL_INTERVAL = 0.1
_MAX_CLIENTS = 64
_MAX_REQUEST = 16_384


class Probes(NamedTuple):
    """Where the worker reports that it is alive."""

    host: str = "127.0.0.1"
    port: int | None = None
    file: Path | None = None


def stall_limit(config: WorkerConfig, database: dict[str, Any]) -> float:
    """How long the loop may stand still: one lease longer than any wait for the database."""
    return max(config.lease, 3.0) + config.db_timeout + longest_connect(database, config.db_timeout)


@contextmanager
def serving(probes: Probes, ticked_at: Callable[[], float], limit: float) -> Iterator[None]:
    """Serve each probe from its own thread. Raise InvalidOption if a probe cannot be set up."""

    def stall() -> float | None:
        seconds = time.monotonic() - ticked_at()
        return seconds if seconds > limit else None

    with ExitStack() as stack:
        if probes.port is not None:
            listener = stack.enter_context(_listen(probes.host, probes.port))
            stack.enter_context(_thread(_Server(listener, stall).serve))
        if file := probes.file:
            try:
                file.touch()
            except OSError as error:
                message = f"--heartbeat-file: cannot write {file}: {error.strerror}."
                raise InvalidOption(message) from None
            stack.callback(_remove, file)
            stack.enter_context(_thread(lambda closed: _keep_touching(file, stall, closed)))
        yield


@contextmanager
def _thread(work: Callable[[threading.Event], None]) -> Iterator[None]:
    closed = threading.Event()
    thread = threading.Thread(target=work, args=[closed], name="liveness", daemon=True)
    thread.start()
    try:
        yield
    finally:
        closed.set()
        thread.join(_TOUCH_INTERVAL)


def _keep_touching(file: Path, stall: Callable[[], float | None], closed: threading.Event) -> None:
    failing = False
    while not closed.wait(_TOUCH_INTERVAL):
        if stall() is None:
            try:
                file.touch()
                failing = False
            except OSError as error:
                if not failing:
                    logs.logger.error("Cannot touch the heartbeat file: %s", error)
                failing = True


def _remove(file: Path) -> None:
    with suppress(OSError):
        if file.stat().st_size == 0:  # A file with content was not created by the worker.
            file.unlink()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError, ValueError) as error:
        why = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise InvalidOption(
            f"Cannot listen on port {port} of {host}: {why}. "
            "Choose another --health-port or --health-host; each worker needs its own."
        ) from None
    listener.setblocking(False)
    return listener


class _Server:
    """Answers any HTTP request from one thread, and never waits for a slow client.

    `http.server` would keep a thread and a socket for every idle client, without a limit.
    """

    def __init__(self, listener: socket.socket, stall: Callable[[], float | None]) -> None:
        self._listener, self._stall = listener, stall
        # What each client has sent so far, oldest client first.
        self._requests: dict[socket.socket, bytes] = {}

    def serve(self, closed: threading.Event) -> None:
        while not closed.is_set():
            peers = [peer.fileno() for peer in (self._listener, *self._requests)]
            ready = readable(peers, _POLL_INTERVAL)
            for client in [client for client in self._requests if client.fileno() in ready]:
                self._read(client)
            if self._listener.fileno() in ready:
                self._accept()
        for client in self._requests:
            client.close()

    def _accept(self) -> None:
        try:
            client, _ = self._listener.accept()
        except OSError:  # The client has left, or the process is out of file descriptors.
            time.sleep(_POLL_INTERVAL)
            return
        client.setblocking(False)
        self._requests[client] = b""
        if len(self._requests) > _MAX_CLIENTS:
            self._drop(next(iter(self._requests)))

    def _read(self, client: socket.socket) -> None:
        with suppress(OSError):
            data = client.recv(_MAX_REQUEST)
            request = self._requests[client] = self._requests[client] + data
            complete = b"\n\r\n" in request or b"\n\n" in request
            if data and len(request) < _MAX_REQUEST and not complete:
                return
            client.send(_response(self._stall(), head=request.startswith(b"HEAD ")))
        self._drop(client)

    def _drop(self, client: socket.socket) -> None:
        del self._requests[client]
        client.close()


def _response(stall: float | None, *, head: bool) -> bytes:
    status, body = "200 OK", "ok\n"
    if stall is not None:
        status, body = "503 Service Unavailable", f"stalled for {describe(stall)}\n"
    return (
        f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\n"
        f"Cache-Control: no-store\r\nConnection: close\r\n\r\n{'' if head else body}"
    ).encode()
