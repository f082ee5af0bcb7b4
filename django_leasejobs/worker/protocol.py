"""The messages between a coordinator and a runner: plain tuples, over a pipe each way.

A frame is small enough for the kernel to write whole, so a runner's threads need no lock, and what
a thread has written survives its process.
"""

import marshal
import select
import struct
from typing import Any

Message = tuple[Any, ...]

# To the runner.
JOBS = 0  # start_by, claims: none of them may start after that monotonic time
STOP = 1  # lease, reason
RECALL = 2  # start nothing more
SAVED = 3  # lease: its checkpoint is stored, or never will be
RECONNECT = 4  # the network has failed, so trust no open connection
EXIT = 5

# To the coordinator.
STARTED = 10  # lease, monotonic time, thread
DONE = 11  # lease, result, whether it is already stored, seconds
SETBACK = 12  # lease, the setback's fields, its error's fields, seconds
PROGRESS = 13  # lease, done, total
CHECKPOINT = 14  # lease, text
STOPPING = 15  # lease, threads: the answer to STOP, with where an async handler's event loop runs
READY = 16
FULL = 17  # why: it has reached --max-jobs or --max-memory

# Length, sender, and whether more frames of this message follow.
_HEADER = struct.Struct("HH?")
_ROOM = select.PIPE_BUF - _HEADER.size


def frames(messages: list[Message], sender: int = 0) -> list[bytes]:
    data = marshal.dumps(messages)
    if len(data) <= _ROOM:
        return [_HEADER.pack(len(data), sender, False) + data]
    parts = [data[start : start + _ROOM] for start in range(0, len(data), _ROOM)]
    return [_HEADER.pack(len(p), sender, n < len(parts)) + p for n, p in enumerate(parts, 1)]


class Reader:
    """Turns a pipe's bytes back into messages."""

    def __init__(self) -> None:
        self._rest = b""
        self._unfinished: dict[int, list[bytes]] = {}

    def feed(self, data: bytes) -> list[Message]:
        data, at, messages = self._rest + data, 0, []
        while (body := at + _HEADER.size) <= len(data):
            length, sender, more = _HEADER.unpack_from(data, at)
            if body + length > len(data):
                break
            at = body + length
            part = data[body:at]
            if more:
                self._unfinished.setdefault(sender, []).append(part)
                continue
            if sender in self._unfinished:
                part = b"".join([*self._unfinished.pop(sender), part])
            messages += marshal.loads(part)
        self._rest = data[at:]
        return messages
