"""How handlers in any process talk to a test, without the database.

    @job                                def test_it(workers, events):
    def slow(n):                            slow.enqueue(1)
        emit("started", n=n)                workers.start()
        gate("finish")                      runner = events.wait_for("started", n=1).pid
                                            events.open("finish")

Events are lines in a file, and an open gate is a file, in a directory that is new for each test.
"""

import asyncio
import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

from .waiting import TIMEOUT, wait_for

VARIABLE = "LEASEJOBS_TEST_EVENTS"
# Longer than any test, so that it only ends a handler that was left behind.
_GATE_TIMEOUT = 600


def emit(name, /, **data):
    """Record that something happened in this process. Values that are not JSON become text."""
    event = {"name": name, "pid": os.getpid(), "time": time.time(), "data": data}
    # One unbuffered append, so lines never mix and a kill loses none.
    with (_directory() / "events").open("ab", buffering=0) as file:
        file.write(json.dumps(event, default=str).encode() + b"\n")


def is_open(name):
    """Whether the test has opened this gate, for handlers with a loop of their own."""
    return _gate(_directory(), name).exists()


def gate(name, timeout=_GATE_TIMEOUT):
    """Block until the test opens this gate."""
    wait_for(_gate(_directory(), name).exists, timeout, what=f"the gate {name!r}")


async def agate(name, timeout=_GATE_TIMEOUT):
    """`gate` for async handlers. It can be cancelled."""
    async with asyncio.timeout(timeout):
        while not is_open(name):
            await asyncio.sleep(0.02)


def _directory():
    if VARIABLE not in os.environ:
        raise RuntimeError("A test whose handlers use events must ask for the `events` fixture.")
    return Path(os.environ[VARIABLE])


def _gate(directory, name):
    return directory / f"gate-{name}"


@dataclass(frozen=True)
class Event:
    name: str
    pid: int
    time: float
    data: dict

    def __getitem__(self, key):
        return self.data[key]


class Events:
    """The test's side: the `events` fixture."""

    def __init__(self, directory):
        self.directory = directory
        (directory / "events").touch()

    def all(self, name=None, /, **data):
        """The events so far with this name and these values, oldest first."""
        *lines, _unfinished = (self.directory / "events").read_bytes().split(b"\n")
        events = (Event(**json.loads(line)) for line in lines)
        return [e for e in events if name in (None, e.name) and data.items() <= e.data.items()]

    def wait_for(self, name, /, *, count=1, timeout=TIMEOUT, **data):
        """Wait until `count` events match, and return the last of those."""
        __tracebackhide__ = True

        def what():
            seen = "".join(f"\n  {event}" for event in self.all()[-20:])
            return f"{count} of {name!r} {data or ''}. The latest events: {seen or 'none'}"

        return wait_for(lambda: self.all(name, **data)[count - 1 :], timeout, what=what)[0]

    def open(self, name):
        """Let through every handler that waits at this gate, now and later."""
        _gate(self.directory, name).touch()

    def close(self, name):
        _gate(self.directory, name).unlink(missing_ok=True)
