"""A new user: a clean virtualenv, an empty folder, a shell and a browser."""

import os
import re
import signal
import subprocess
import venv
from contextlib import suppress
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from tests.support.waiting import wait_for

ADMIN = {"username": "ada", "password": "a long password", "email": "ada@example.com"}


class User:
    def __init__(self, home):
        self.python = home / "venv" / "bin" / "python"
        self.folder = home / "project"
        self.folder.mkdir()
        venv.create(home / "venv", with_pip=True, symlinks=True)
        self._env = {
            **{k: v for k, v in os.environ.items() if not k.startswith(("DJANGO", "PYTHON"))},
            **{f"DJANGO_SUPERUSER_{name.upper()}": value for name, value in ADMIN.items()},
            "PATH": f"{self.python.parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONUNBUFFERED": "1",
        }
        self._terminals = []
        self._browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())

    def _open_terminal(self, command):
        log = self.folder.parent / f"terminal-{len(self._terminals):02}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                command,
                shell=True,
                cwd=self.folder,
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        self._terminals.append(process)
        return process, log

    def run(self, command):
        process, log = self._open_terminal(command)
        assert process.wait() == 0, f"{command}\n{log.read_text()}"
        return log.read_text()

    def leave_running(self, command, until):
        _, log = self._open_terminal(command)
        wait_for(lambda: until in log.read_text(), what=lambda: f"{until!r} in {log.read_text()}")

    def visit(self, url, form=None):
        """The page's text. Any status but 200 raises."""
        with self._browser.open(url, form and urlencode(form).encode(), timeout=60) as response:
            return response.read().decode(errors="replace")

    def log_in(self, url):
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', self.visit(url))[1]
        return self.visit(url, ADMIN | {"csrfmiddlewaretoken": token, "next": "/admin/"})

    def leave(self):
        """End what still runs, and print each terminal, which pytest shows if the test failed."""
        for process in self._terminals:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGTERM)
                process.wait()
        for log in sorted(self.folder.parent.glob("terminal-*.log")):
            print(f"--- {log.name}\n{log.read_text()[-3000:]}")
