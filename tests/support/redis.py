"""A throwaway Redis server, for comparisons with Celery."""

import socket
import subprocess
from contextlib import contextmanager

from .system import HOST, free_port, require
from .waiting import wait_for


@contextmanager
def redis_server():
    """Yield the port of a server on 127.0.0.1 that writes nothing to disk."""
    port = free_port()
    command = [require("redis-server"), "--bind", HOST, "--port", str(port), "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            wait_for(lambda: _accepts(port), what="Redis to start")
            yield port
        finally:
            server.kill()


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
