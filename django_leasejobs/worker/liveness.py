"""The worker's own probe: is the coordinator's loop still turning? It asks no database."""

import select
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from django_leasejobs.core import logs
from django_leasejobs.db.connections import worker_settings
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.values.durations import describe

from .plan import Plan

_BEAT = 1.0
_LOOK_EVERY = 0.1
_MOST_CLIENTS = 64
_LONGEST_REQUEST = 16_384


class Probes(NamedTuple):
    """Where to tell that the worker is alive."""

    host: str = "127.0.0.1"
    port: int | None = None
    file: Path | None = None


def stall_limit(plan: Plan, database: dict[str, Any]) -> float:
    """The seconds without a turn that make a stall: a lease more than an outage can explain."""
    options: Mapping[str, Any] = worker_settings(database, plan.patience)["OPTIONS"]
    if "sqlite" in database["ENGINE"]:
        connecting = float(options.get("timeout", 5))
    else:
        hosts = str(database.get("HOST") or options.get("host", "")).count(",") + 1
        connecting = hosts * float(options.get("connect_timeout") or 130)  # psycopg's own limit
    return max(plan.lease, 3.0) + plan.patience + connecting


@contextmanager
def watching(probes: Probes, ticked_at: Callable[[], float], limit: float) -> Iterator[None]:
    """Serve the probes from threads of their own. Raise InvalidOption if one cannot be set up."""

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
                raise InvalidOption(
                    f"--heartbeat-file: cannot write {file}: {error.strerror}."
                ) from None
            stack.callback(_remove, file)
            stack.enter_context(_thread(lambda closed: _beat(file, stall, closed)))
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
        thread.join(_BEAT)


def _beat(file: Path, stall: Callable[[], float | None], closed: threading.Event) -> None:
    failing = False
    while not closed.wait(_BEAT):
        if stall() is None:
            try:
                file.touch()
            except OSError as error:
                if not failing:
                    logs.logger.error("Cannot touch the heartbeat file: %s", error)
                failing = True
            else:
                failing = False


def _remove(file: Path) -> None:
    with suppress(OSError):
        if file.stat().st_size == 0:  # Anything else was someone's file before it was ours.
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
    """Answers any HTTP request. It never waits for a client, so none can hold up another."""

    def __init__(self, listener: socket.socket, stall: Callable[[], float | None]) -> None:
        self._listener, self._stall = listener, stall
        # What each has sent so far, the oldest client first.
        self._requests: dict[socket.socket, bytes] = {}

    def serve(self, closed: threading.Event) -> None:
        while not closed.is_set():
            poll = select.poll()
            for peer in (self._listener, *self._requests):
                poll.register(peer, select.POLLIN)
            ready = {fd for fd, _ in poll.poll(_LOOK_EVERY * 1000)}
            for client in [client for client in self._requests if client.fileno() in ready]:
                self._read(client)
            if self._listener.fileno() in ready:
                self._accept()
        for client in self._requests:
            client.close()

    def _accept(self) -> None:
        try:
            client, _ = self._listener.accept()
        except OSError:  # The client has left, or there are no descriptors to spare.
            time.sleep(_LOOK_EVERY)
            return
        client.setblocking(False)
        self._requests[client] = b""
        if len(self._requests) > _MOST_CLIENTS:
            self._drop(next(iter(self._requests)))

    def _read(self, client: socket.socket) -> None:
        with suppress(OSError):
            data = client.recv(_LONGEST_REQUEST)
            request = self._requests[client] = self._requests[client] + data
            if data and len(request) < _LONGEST_REQUEST and not _is_whole(request):
                return
            client.send(_response(self._stall(), head=request.startswith(b"HEAD ")))
        self._drop(client)

    def _drop(self, client: socket.socket) -> None:
        del self._requests[client]
        client.close()


def _is_whole(request: bytes) -> bool:
    return b"\n\r\n" in request or b"\n\n" in request


def _response(stall: float | None, *, head: bool) -> bytes:
    status, body = "200 OK", "ok\n"
    if stall is not None:
        status, body = "503 Service Unavailable", f"stalled for {describe(stall)}\n"
    return (
        f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\n"
        f"Cache-Control: no-store\r\nConnection: close\r\n\r\n{'' if head else body}"
    ).encode()
