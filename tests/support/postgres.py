"""A throwaway PostgreSQL server, run from the system's binaries."""

import os
import re
import shutil
import signal
import subprocess
from functools import cache
from pathlib import Path

from .system import HOST, free_port, missing, server_directory, unprivileged
from .waiting import TIMEOUT, wait_for

_INSTALLATIONS = [
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
]
_SETTINGS = {
    "listen_addresses": HOST,
    "unix_socket_directories": "",
    "max_connections": 300,
    # Commits still survive `crash`, since the operating system does.
    "fsync": "off",
    "full_page_writes": "off",
}


@cache
def find_binaries():
    """The directory that holds `initdb` and `postgres`, or None."""
    for directory in _candidates():
        if (directory / "initdb").exists() and (directory / "postgres").exists():
            return directory.resolve()
    return None


def _candidates():
    if chosen := os.environ.get("LEASEJOBS_TEST_POSTGRES_BIN"):
        yield Path(chosen)
        return
    if initdb := shutil.which("initdb"):
        yield Path(initdb).resolve().parent
    if pg_config := shutil.which("pg_config"):
        answer = subprocess.run([pg_config, "--bindir"], capture_output=True, check=False)
        yield Path(os.fsdecode(answer.stdout.strip()))
    for pattern in _INSTALLATIONS:
        yield from sorted(Path("/").glob(pattern), key=_version, reverse=True)


def _version(directory):
    return [int(number) for number in re.findall(r"\d+", str(directory))]


class Server:
    """A cluster of its own on 127.0.0.1, which keeps its port and its data across restarts.

    `with Server() as server` creates and starts it, and removes it at the end. Keywords are
    server settings; `settings` may be changed before a restart. `on_stop` is called whenever
    the server has gone down.
    """

    def __init__(self, *, on_stop=lambda: None, **settings):
        self._binaries = find_binaries() or missing("PostgreSQL's server binaries")
        self._on_stop = on_stop
        self._process = None
        self.settings = _SETTINGS | settings
        self.port = free_port()
        self.url = f"postgresql://postgres@{HOST}:{self.port}/postgres"
        # The same address, as keys of a DATABASES entry.
        self.database = {
            "HOST": HOST,
            "PORT": self.port,
            "NAME": "postgres",
            "USER": "postgres",
            "PASSWORD": "",
            "OPTIONS": {},
        }

    def __enter__(self):
        self.directory = server_directory("postgres")
        try:
            options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale"]
            if self._run("initdb", "--no-sync", *options).wait():
                raise RuntimeError(f"initdb failed:\n{self.log}")
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.crash()
        shutil.rmtree(self.directory)

    @property
    def log(self):
        return (self.directory / "log").read_text(errors="replace")

    def start(self):
        """Start the server, and wait until it accepts connections."""
        assert self._process is None, "The server is running already."
        settings = [f"--{name}={value}" for name, value in self.settings.items()]
        self._process = self._run("postgres", f"--port={self.port}", *settings)
        wait_for(self._is_ready, what=lambda: f"PostgreSQL to start:\n{self.log}")

    def stop(self):
        """Shut down in order, ending every session."""
        self._end(signal.SIGINT)

    def crash(self):
        """Stop at once, with no checkpoint: the next start goes through recovery."""
        self._end(signal.SIGQUIT)

    def restart(self):
        self.stop()
        self.start()

    def _run(self, program, *arguments):
        with (self.directory / "log").open("ab") as log:
            return subprocess.Popen(
                [self._binaries / program, "-D", self.directory / "data", *arguments],
                cwd=self.directory,
                env=os.environ | {"LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **unprivileged(),
            )

    def _is_ready(self):
        if self._process.poll() is not None:
            raise RuntimeError(f"PostgreSQL did not start:\n{self.log}")
        try:
            lines = (self.directory / "data" / "postmaster.pid").read_text().splitlines()
        except FileNotFoundError:
            return False
        return len(lines) > 7 and lines[0] == str(self._process.pid) and "ready" in lines[7]

    def _end(self, how):
        if self._process is not None:
            self._process.send_signal(how)
            self._process.wait(TIMEOUT)
            self._process = None
            self._on_stop()
