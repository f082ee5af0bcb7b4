"""Three PostgreSQL servers under Patroni and etcd, one of them a synchronous standby."""

import json
import os
import shutil
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException

import psycopg
from psycopg.conninfo import make_conninfo

from tests.support.postgres import find_binaries
from tests.support.system import unprivileged
from tests.support.waiting import wait_for

from .network import ADDRESSES, DATABASES

# What clients are given: no more than a list of hosts needs. The role is no superuser.
URL = make_conninfo(
    host=",".join(ADDRESSES[host] for host in DATABASES),
    user="app",
    dbname="app",
    target_session_attrs="read-write",
)
# The shortest that Patroni allows. It is most of the time that a failover takes.
TTL = 20
PATIENCE = 150
_ETCD = f"{ADDRESSES['etcd']}:2379"
_API_PORT = 8008


class Patroni:
    def __init__(self, network, *, synchronous):
        self._network, self._synchronous = network, synchronous
        flags = [f"--{kind}-client-urls=http://{_ETCD}" for kind in ("listen", "advertise")]
        data = f"--data-dir={network.directory / 'etcd'}"
        network.start("etcd", "etcd", ["etcd", data, *flags], {"PATH": os.environ["PATH"]})
        # The first host of the list is the primary, so a client that has lost it tries it first.
        first, *others = DATABASES
        self.start(first)
        self.wait_for_primary()
        for host in others:
            self.start(host)
        with self.connect(first, "postgres") as admin:
            admin.execute("CREATE ROLE app LOGIN")
            admin.execute("CREATE DATABASE app OWNER app")

    def start(self, host):
        config = self._network.directory / f"{host}.yml"
        config.write_text(json.dumps(self._config(host)))
        owner = unprivileged()
        drop_root = ["setpriv", f"--reuid={owner['user']}", f"--regid={owner['group']}"]
        command = [*drop_root, "--clear-groups", shutil.which("patroni"), config]
        env = {"PATH": os.defpath, "HOME": str(self._network.directory), "LC_ALL": "C"}
        self._network.start(host, "patroni", ["env", f"--chdir={config.parent}", *command], env)

    def connect(self, host, database="app"):
        return psycopg.connect(
            host=ADDRESSES[host], user="postgres", dbname=database, autocommit=True
        )

    def wait_for_primary(self, *, but=None):
        return _poll(lambda: self._find("/primary", but), "a primary")

    def wait_until_whole(self):
        """Wait until both standbys stream, and Patroni may promote one. Return the primary."""

        def whole():
            if (primary := self._find("/primary")) and self.standby():
                with suppress(psycopg.OperationalError), self.connect(primary) as admin:
                    streaming = "SELECT FROM pg_stat_replication WHERE state = 'streaming'"
                    return admin.execute(streaming).rowcount == 2 and primary
            return None

        return _poll(whole, "a primary with two standbys")

    def standby(self):
        return self._find("/synchronous")

    @contextmanager
    def switching_over(self, primary):
        """Patroni answers only some time after the switch, so the answer is read at the end."""
        body = json.dumps({"leader": primary, "candidate": self.standby()})
        with _api(primary, PATIENCE) as api:
            api.request("POST", "/switchover", body)
            yield
            status = api.getresponse().status
        assert status in (200, 503), f"Patroni refused to switch over: {status}"  # 503: not yet.

    def _find(self, path, but=None):
        hosts = (host for host in DATABASES if host != but)
        return next((host for host in hosts if _status(host, path) == 200), None)

    def _config(self, host):
        api, server = f"{ADDRESSES[host]}:{_API_PORT}", f"{ADDRESSES[host]}:5432"
        directory = self._network.directory
        return {
            "scope": "jobs",
            "name": host,
            "etcd3": {"hosts": _ETCD},
            "restapi": {"listen": api, "connect_address": api},
            "watchdog": {"mode": "off"},
            "bootstrap": {
                "dcs": {
                    "ttl": TTL,
                    "loop_wait": 2,
                    "retry_timeout": 8,
                    "synchronous_mode": True,
                    "synchronous_mode_strict": True,
                    "postgresql": {"use_pg_rewind": True},
                },
                "initdb": ["no-sync", "no-locale", {"encoding": "UTF8"}],
            },
            "postgresql": {
                "listen": server,
                "connect_address": server,
                "data_dir": str(directory / host),
                "bin_dir": str(find_binaries()),
                "pgpass": str(directory / f"{host}.pgpass"),
                "authentication": {
                    "superuser": {"username": "postgres"},
                    "replication": {"username": "replicator"},
                },
                "basebackup": ["no-sync", {"checkpoint": "fast"}],
                "pg_hba": [f"host {to} all samenet trust" for to in ("all", "replication")],
                "parameters": {
                    "unix_socket_directories": "",
                    "fsync": "off",  # Commits survive a kill, since the operating system does.
                    "synchronous_commit": "on" if self._synchronous else "local",
                },
            },
        }


def _api(host, timeout):
    return closing(HTTPConnection(ADDRESSES[host], _API_PORT, timeout))


def _status(host, path):
    """The status with which a host's Patroni answers, or None."""
    with suppress(OSError, HTTPException), _api(host, 5) as api:
        api.request("GET", path)
        return api.getresponse().status
    return None


def _poll(predicate, what):
    """As `wait_for`, but slowly, since each answer costs Patroni a query."""
    return wait_for(lambda: predicate() or time.sleep(0.25), PATIENCE, what=what)
