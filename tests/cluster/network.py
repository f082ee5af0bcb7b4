"""Hosts, each a network namespace, on a bridge in the run's own namespace. No route leads out."""

import os
import signal
import subprocess
from contextlib import suppress

from tests.support.waiting import wait_for

DATABASES = ("db1", "db2", "db3")
APPS = ("app1", "app2", "app3")
HOSTS = ("etcd", *DATABASES, *APPS)
# This range is reserved for examples.
ADDRESSES = {host: f"192.0.2.{number}" for number, host in enumerate(HOSTS, 11)}
_BRIDGE = "192.0.2.1"
_MACS = {host: f"02:00:00:00:00:{number}" for number, host in enumerate(HOSTS, 11)}
_NOBODY = "02:00:00:00:00:99"


def _ip(*commands, host=None):
    where = ["-netns", host] if host else []
    subprocess.run(["ip", *where, "-batch", "-"], input="\n".join(commands), text=True, check=True)


class Network:
    def __init__(self, directory):
        self.directory = directory
        _ip(
            "link set lo up",
            "link add switch address 02:00:00:00:00:01 type bridge",
            f"address add {_BRIDGE}/24 dev switch",
            "link set switch up",
        )
        for host in HOSTS:
            _ip(
                f"netns add {host}",
                f"link add to-{host} type veth peer name eth0 address {_MACS[host]} netns {host}",
                f"link set to-{host} master switch up",
            )
            address = f"address add {ADDRESSES[host]}/24 dev eth0"
            _ip("link set lo up", address, "link set eth0 up", host=host)
        self.mend()

    def cut(self, host, others=HOSTS):
        """Lose every packet between `host` and `others`, with no error at either end.

        A link that is down would be kinder: after three seconds, ARP reports the host missing.
        """
        for other in set(others) - {host}:
            _ip(_neighbour(other, _NOBODY), host=host)
            _ip(_neighbour(host, _NOBODY), host=other)

    def mend(self):
        for host in HOSTS:
            _ip(*(_neighbour(other, _MACS[other]) for other in HOSTS if other != host), host=host)

    def start(self, host, name, command, env=None):
        with self.log(host, name).open("ab") as log:
            return subprocess.Popen(
                ["ip", "netns", "exec", host, *command],
                env=env,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def log(self, host, name):
        return self.directory / f"{host}-{name}.log"

    def kill(self, host):
        """SIGKILL every process of a host. All are frozen first, so that none sees another go."""

        def send(number):
            pids = subprocess.check_output(["ip", "netns", "pids", host]).split()
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(int(pid), number)
            return pids

        send(signal.SIGSTOP)
        wait_for(lambda: not send(signal.SIGKILL))


def _neighbour(host, mac):
    return f"neighbour replace {ADDRESSES[host]} lladdr {mac} dev eth0 nud permanent"
