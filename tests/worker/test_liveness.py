"""The worker's own probe, by port and by file."""

import signal
import socket
import time
from contextlib import ExitStack
from http.client import HTTPConnection

import psutil
import pytest

from django_leasejobs.worker.config import WorkerConfig
from django_leasejobs.worker.liveness import stall_limit
from tests.support.system import HOST, free_port
from tests.support.waiting import TIMEOUT, wait_for


def ask(port, method="GET"):
    client = HTTPConnection(HOST, port, timeout=TIMEOUT)
    try:
        client.request(method, "/")
        response = client.getresponse()
        return response.status, response.read().decode()
    finally:
        client.close()


def wait_for_a_beat(file):
    now = time.time()
    wait_for(lambda: file.stat().st_mtime > now)


def test_both_probes_fail_while_the_loop_is_stalled_and_recover_with_it(workers, events, tmp_path):
    port, file = free_port(), tmp_path / "alive"
    flags = ("--lease=2", f"--health-port={port}", f"--heartbeat-file={file}")
    worker = workers.start(*flags, settings={"LEASEJOBS": {"IMPORTS": ["tests.testapp.sabotage"]}})
    assert (ask(port), ask(port, "HEAD")) == ((200, "ok\n"), (200, ""))
    wait_for_a_beat(file)
    events.open("stall the loop")
    events.wait_for("stalling")
    wait_for(lambda: ask(port)[0] == 503)
    assert ask(port)[1].startswith("stalled for")
    wait_for(lambda: time.time() - file.stat().st_mtime > 2.5)
    events.open("go on")
    wait_for(lambda: ask(port)[0] == 200)
    wait_for_a_beat(file)
    worker.signal(signal.SIGTERM)
    assert (worker.wait(), file.exists()) == (0, False)


def test_the_probes_pass_all_through_a_database_outage(workers, proxy, tmp_path):
    port, file = free_port(), tmp_path / "alive"
    flags = ("--lease=2", f"--health-port={port}", f"--heartbeat-file={file}")
    worker = workers.start(*flags, database=proxy.database)
    # The worst kind: every statement and every new connection hangs.
    proxy.swallow(new=True)
    end = (
        time.monotonic()
        + stall_limit(
            WorkerConfig(lease=2), {"ENGINE": "django.db.backends.postgresql", "OPTIONS": {}}
        )
        + 1
    )
    while time.monotonic() < end:
        assert ask(port)[0] == 200
        wait_for_a_beat(file)
    worker.wait_for_output("The database has not answered")


@pytest.mark.parametrize(
    ("database", "seconds"),
    [
        ({"ENGINE": "django.db.backends.postgresql", "HOST": "", "OPTIONS": {}}, 60),
        (
            {
                "ENGINE": "django.db.backends.postgresql",
                "HOST": "a,b",
                "OPTIONS": {"connect_timeout": "45"},
            },
            140,
        ),
        ({"ENGINE": "django.db.backends.sqlite3", "OPTIONS": {"timeout": 100}}, 150),
    ],
)
def test_a_stall_is_longer_than_any_wait_for_the_database(database, seconds):
    assert stall_limit(WorkerConfig(), database) == seconds


def test_slow_and_rude_clients_do_not_block_the_probe(workers):
    port = free_port()
    workers.start(f"--health-port={port}")
    with ExitStack() as clients:
        for sent in [b"", b"GET / HT", b"\xff" * 20_000] * 40:
            clients.enter_context(socket.create_connection((HOST, port))).sendall(sent)
        socket.create_connection((HOST, port)).close()
        assert ask(port) == (200, "ok\n")


def test_the_port_is_on_loopback_and_belongs_to_the_coordinator_alone(workers):
    port = free_port()
    worker = workers.start(f"--health-port={port}")
    listening = [
        (process.pid, *link.laddr)
        for process in worker.processes()
        for link in process.net_connections()
        if link.status == psutil.CONN_LISTEN
    ]
    assert listening == [(worker.pid, HOST, port)]
