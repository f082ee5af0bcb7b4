"""A project in a virtualenv of its own, driven through its manage.py."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict

from tests.support.system import HOST, free_port
from tests.support.waiting import wait_for
from tests.support.workers import ROOT

_UV = [sys.executable, "-m", "uv", "--quiet"]
_TIMEOUT = 150
_RESULT = "result: "


def server_url():
    return os.environ["LEASEJOBS_TEST_POSTGRES"]


class Neighbour:
    def __init__(self, source, home, *, database):
        self.folder, self._python = home / "project", home / "venv" / "bin" / "python"
        for files in (Path(__file__).with_name("common"), source / "project"):
            shutil.copytree(files, self.folder, dirs_exist_ok=True)
        self._env = {k: v for k, v in os.environ.items() if not k.startswith(("DJANGO", "PYTHON"))}
        address = conninfo_to_dict(server_url()) | {"dbname": database}
        self._env["NEIGHBOUR_DATABASE"] = json.dumps(address)
        self._run(*_UV, "venv", "--python", sys.executable, home / "venv")
        requirements = ["--requirements", source / "requirements.txt"]
        self._run(*_UV, "pip", "install", "--python", self._python, ROOT, *requirements)

    def install(self, requirement):
        """Install one more package, or another version of one."""
        self._run(*_UV, "pip", "install", "--python", self._python, requirement)

    def manage(self, *arguments, env=None, status=0):
        """Run a command to its end, and return all that it printed."""
        return self._run(self._python, "manage.py", *arguments, env=env, status=status)

    def work(self, *flags, env=None):
        """Run a real worker until nothing is due, and return its output."""
        return self.manage("runjobs", "--burst", *flags, env=env)

    @contextmanager
    def serving(self, env=None):
        """Run the development server, and yield its URL."""
        port = free_port()
        command = [self._python, "manage.py", "runserver", "--noreload", f"{HOST}:{port}"]
        server = subprocess.Popen(command, cwd=self.folder, env=self._env | (env or {}))

        def listens():
            assert server.poll() is None
            with socket.socket() as client:
                return client.connect_ex((HOST, port)) == 0

        try:
            wait_for(listens, what="the development server")
            yield f"http://{HOST}:{port}"
        finally:
            server.terminate()
            server.wait()

    def call(self, path, *flags, env=None):
        """Call the project's function at this dotted path, and return its result through JSON."""
        module = path.rpartition(".")[0]
        code = f"import json, {module}; print({_RESULT!r} + json.dumps({path}()))"
        output = self.manage("shell", "--verbosity=0", "--command", code, *flags, env=env)
        return json.loads(output.rpartition(_RESULT)[2].splitlines()[0])

    def _run(self, *command, env=None, status=0):
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self._env | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=_TIMEOUT,
            check=False,
        )
        print(f"--- {' '.join(map(str, command[1:]))}\n{done.stdout[-5000:]}")
        assert done.returncode == status
        return done.stdout
