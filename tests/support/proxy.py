"""A TCP proxy in front of PostgreSQL that loses what a test tells it to lose."""

import select
import socket
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

from .system import HOST

# PostgreSQL's ReadyForQuery message, less its status byte, ends every reply.
_END_OF_REPLY = b"Z\0\0\0\5"
# How much of the stream is remembered, to find text that is split over two reads.
_TAIL = 1024


@dataclass
class _Trap:
    text: bytes
    cut: bool
    sprung: threading.Event = field(default_factory=threading.Event)


@dataclass
class _Link:
    client: socket.socket
    swallowed: bool
    trap: _Trap | None = None
    sent: bytes = b""
    dropped: bytes = b""
    ended: threading.Event = field(default_factory=threading.Event)

    def cut(self):
        self.ended.set()
        with suppress(OSError):
            self.client.shutdown(socket.SHUT_RDWR)


class Proxy:
    """`with Proxy(host, port) as proxy` listens on 127.0.0.1, and forwards to that address.

    `database` holds the keys that send a DATABASES entry through it. The kernel still
    acknowledges swallowed packets, so TCP keepalives do not fire: a client needs its own deadline.
    """

    def __init__(self, host, port):
        self._upstream = (host, int(port))
        self._lock = threading.Lock()
        self._links = []
        self._trap = None
        self._swallow_new = False
        self._closed = threading.Event()
        self._listener = socket.create_server((HOST, 0))
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self.port = self._listener.getsockname()[1]
        self.database = {"HOST": HOST, "PORT": self.port, "OPTIONS": {"sslmode": "disable"}}

    def __enter__(self):
        self._acceptor.start()
        return self

    def __exit__(self, *exception):
        self._closed.set()
        self._acceptor.join()
        self._listener.close()
        self.cut()

    @property
    def accepted(self):
        """How many connections have been made so far."""
        return len(self._links)

    def swallow(self, *, new=False):
        """Drop all traffic on the open connections for good, and tell neither end.

        With `new`, do the same to those made from now until `restore`.
        """
        with self._lock:
            self._swallow_new = new
            for link in self._links:
                link.swallowed = True

    def restore(self):
        """Forward new connections again."""
        self._swallow_new = False

    def cut(self):
        """Close every open connection, at both ends."""
        with self._lock:
            for link in self._links:
                link.cut()

    def drop_reply_to(self, text, *, cut=True):
        """Let the next statement that contains these bytes run to its end, and lose its reply.

        The connection is then cut, or else left silent. Returns a `threading.Event` that is set
        once the reply is lost.
        """
        trap = self._trap = _Trap(text, cut)
        return trap.sprung

    def _accept(self):
        while not self._closed.is_set():
            if select.select([self._listener], [], [], 0.05)[0]:
                client, _ = self._listener.accept()
                with self._lock:
                    link = _Link(client, swallowed=self._swallow_new)
                    self._links.append(link)
                threading.Thread(target=self._serve, args=[link], daemon=True).start()

    def _serve(self, link):
        with link.client, ExitStack() as stack:
            with suppress(OSError):
                if not link.swallowed:
                    server = stack.enter_context(socket.create_connection(self._upstream))
                    self._forward(link, server)
            if link.swallowed:
                # One end's closing is swallowed too: the other stays open until it is cut.
                link.ended.wait()

    def _forward(self, link, server):
        for end in (link.client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while not link.ended.is_set():
            source = select.select([link.client, server], [], [])[0][0]
            if not (data := source.recv(65536)):
                return
            if link.swallowed:
                continue
            if source is link.client:
                self._watch(link, data)
                server.sendall(data)
            elif link.trap:
                self._drop(link, data)
            else:
                link.sent = b""
                link.client.sendall(data)

    def _watch(self, link, data):
        link.sent = link.sent[-_TAIL:] + data
        with self._lock:
            if self._trap and self._trap.text in link.sent:
                link.trap, self._trap = self._trap, None

    def _drop(self, link, data):
        # Rows can arrive before the commit, so only the reply's end shows that it is over.
        link.dropped = link.dropped[-_TAIL:] + data
        if link.dropped[:-1].endswith(_END_OF_REPLY):
            link.swallowed = True
            link.trap.sprung.set()
            if link.trap.cut:
                link.cut()
