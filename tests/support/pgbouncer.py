"""A real PgBouncer in transaction mode."""

import shutil
import subprocess

from .system import HOST, free_port, require, server_directory, unprivileged
from .waiting import wait_for

_CONFIG = """
[databases]
* = {target}

[pgbouncer]
listen_addr = {host}
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = {pool_size}
max_client_conn = 300
; Hand each transaction another server connection, so that reliance on session state shows.
server_round_robin = 1
"""


class PgBouncer:
    """`with PgBouncer(connection.settings_dict) as bouncer` pools connections to that server.

    `database` holds the keys that send a DATABASES entry through it.
    """

    def __init__(self, upstream, pool_size=10):
        self._program = require("pgbouncer")
        self.port = free_port()
        self.database = {
            "HOST": HOST,
            "PORT": self.port,
            "OPTIONS": {},
            "DISABLE_SERVER_SIDE_CURSORS": True,
        }
        given = {key: str(upstream[key]) for key in ("HOST", "PORT", "USER", "PASSWORD")}
        quoted = {key.lower(): value.replace("'", "''") for key, value in given.items() if value}
        target = " ".join(f"{key}='{value}'" for key, value in quoted.items())
        self._config = _CONFIG.format(target=target, host=HOST, port=self.port, pool_size=pool_size)

    def __enter__(self):
        self.directory = server_directory("pgbouncer")
        (self.directory / "pgbouncer.ini").write_text(self._config)
        with (self.directory / "log").open("ab") as log:
            self._process = subprocess.Popen(
                [self._program, "pgbouncer.ini"],
                cwd=self.directory,
                stdout=log,
                stderr=log,
                **unprivileged(),
            )
        try:
            wait_for(self._is_ready, what=lambda: f"PgBouncer to start:\n{self.log}")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self.directory)

    @property
    def log(self):
        return (self.directory / "log").read_text(errors="replace")

    def _is_ready(self):
        if self._process.poll() is not None:
            raise RuntimeError(f"PgBouncer did not start:\n{self.log}")
        return "process up" in self.log
