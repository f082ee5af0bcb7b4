"""What is done to the cluster. Each fault is a context manager, which mends it at the end."""

from collections.abc import Callable
from contextlib import contextmanager
from typing import NamedTuple

from .network import DATABASES


@contextmanager
def kill_primary(network, patroni, primary):
    network.kill(primary)
    yield
    patroni.start(primary)


@contextmanager
def switch_over(network, patroni, primary):
    with patroni.switching_over(primary):
        yield


@contextmanager
def cut_off(network, patroni, host):
    network.cut(host)
    yield
    network.mend()


@contextmanager
def split_primary(network, patroni, primary):
    """Clients still reach the primary, where commits hang until Patroni makes it read-only."""
    network.cut(primary, ["etcd", *DATABASES])
    yield
    network.mend()


class Fault(NamedTuple):
    inflict: Callable
    # If not, it hits the host of a worker.
    hits_primary: bool = True


FAULTS = {
    "cut-primary": Fault(cut_off),
    "switch-over": Fault(switch_over),
    "cut-worker": Fault(cut_off, hits_primary=False),
    "kill-primary": Fault(kill_primary),
    "split-primary": Fault(split_primary),
}
