"""Async jobs of several tenants share one loop, one httpx client and two threads."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.system import HOST


class Receiver(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # The client keeps its connections, which belong to its loop.

    def do_POST(self):
        answer = b"got " + self.rfile.read(int(self.headers["Content-Length"]))
        self.server.together.wait(timeout=60)
        self.send_response(200)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)


class Server(ThreadingHTTPServer):
    request_queue_size = 100


@pytest.fixture
def server():
    with Server((HOST, 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_each_job_stays_in_its_tenant_and_the_client_serves_them_all(project, server):
    project.manage("makemigrations", "customers", "shop")
    project.manage("migrate_schemas", "--shared")
    project.call("shop.story.create_tenants")

    def run(*flags, at_once, loop):
        server.together = threading.Barrier(at_once)  # It answers only when that many wait.
        project.call("shop.story.begin")
        env = {"RECEIVER": f"http://{HOST}:{server.server_port}/"}
        assert "The client is closed." in project.work("--concurrency=2", *flags, env=env)
        assert project.call("shop.story.end") == {
            "receipts": {t: [f"got {t}{n}, confirmed" for n in range(16)] for t in "abc"},
            "runs": [["done", 1]],
            "loops": [loop],
        }

    run(at_once=1, loop="asyncio")
    run("--async-concurrency=24", at_once=24, loop="asyncio")
    project.install("uvloop")
    run("--async-concurrency=24", at_once=24, loop="uvloop")
