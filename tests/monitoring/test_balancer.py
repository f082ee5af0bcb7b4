"""A real HAProxy in front of the example project, served by a real ASGI server."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager, suppress
from http.client import HTTPConnection

import pytest
from django.db import connection

from tests.monitoring.helpers import waited
from tests.support.system import HOST, free_port, require
from tests.support.waiting import wait_for
from tests.support.workers import ROOT
from tests.testapp.jobs import basics

CONFIG = """
defaults
    mode http
    timeout connect 5s
    timeout client 30s
    timeout server 30s
    timeout check 10s
    default-server inter 200ms fall 2 rise 2

listen work
    bind {host}:{work}
    option httpchk HEAD /leasejobs/health
    server web {host}:{web} check

listen site
    bind {host}:{site}
    {documented}
    server web {host}:{web} check
"""


@contextmanager
def running(*command, **options):
    process = subprocess.Popen([str(word) for word in command], **options)
    try:
        yield
    finally:
        process.kill()
        process.wait()


def status(port):
    """The login page's status through the balancer, which gives 503 while the server is down."""
    client = HTTPConnection(HOST, port, timeout=30)
    try:
        with suppress(OSError):
            client.request("GET", "/admin/login/")
            return client.getresponse().status
    finally:
        client.close()
    return None


@pytest.mark.timeout(300)
def test_haproxy_marks_the_project_down_and_up(own_postgres, workers, tmp_path):
    ports = {name: free_port() for name in ("web", "work", "site")}
    manual = (ROOT / "docs" / "monitoring.md").read_text()
    documented = re.search("option httpchk .*", manual)[0]
    config = tmp_path / "haproxy.cfg"
    config.write_text(CONFIG.format(host=HOST, documented=documented, **ports))
    url = "postgresql://{USER}@{HOST}:{PORT}/{NAME}".format_map(connection.settings_dict)
    env = os.environ | {
        "DJANGO_SETTINGS_MODULE": "config.settings",
        "LEASEJOBS_DEMO_DATABASE": url,
        "PGPASSWORD": connection.settings_dict["PASSWORD"] or "",
        "PYTHONPATH": str(ROOT),
    }
    serve = ("uvicorn", "config.asgi:application", "--no-access-log", f"--port={ports['web']}")

    def become(**expected):
        wait_for(
            lambda: all(status(ports[name]) == code for name, code in expected.items()),
            what=f"the balancer to give {expected}",
        )

    with (
        running(sys.executable, "-m", *serve, cwd=ROOT / "testproject", env=env),
        running(require("haproxy"), "-db", "-f", config),
    ):
        become(work=200, site=200)
        waited(basics.noop.enqueue())
        become(work=503, site=200)
        workers.burst()
        become(work=200, site=200)
        own_postgres.stop()
        become(work=503, site=503)
        own_postgres.start()
        become(work=200, site=200)
