"""The messages between a coordinator and a runner: plain tuples, over a pipe each way.

A frame is small enough for the kernel to write whole, so a runner's threads need no lock, and what
a thread has written survives its process.
"""

import dataclasses
import marshal
import select
import struct
from typing import Any, get_args

from django_leasejobs.core.options import Options, Rate
from django_leasejobs.store.outcomes import NO_RESULT, ErrorDetails, Outcome

Message = tuple[Any, ...]
PackedOutcome = tuple[str, dict[str, Any]] | None

# In FINISHED, in place of the outcome that RETURNED gave.
AS_RETURNED: PackedOutcome = ("", {})
# A job that has waited this long for a thread is released, so that another worker can have it.
START_WITHIN = 1.0

# To the runner.
JOBS = 0  # start_by, claims: none of them may start after that monotonic time
STOP = 1  # lease, reason: if the job still waits, it never starts
RECALL = 2  # start nothing more, and release the jobs that wait
SAVED = 3  # lease, any refusal by the database: its checkpoint is stored, or never will be
RECONNECT = 4  # the network has failed, so trust no open connection
EXIT = 5
LOOP_JOBS = 6  # as JOBS, for async jobs that get no thread of their own
BLOCKERS = 7  # names: the handlers whose jobs each get a loop of their own
LIMIT = 9  # threads, whether the worker runs one job at a time, the limit on connections

# To the coordinator.
STARTED = 10  # lease, monotonic time, thread
STARTED_ON_LOOP = 12  # leases, monotonic time
FINISHED = 11  # lease, packed outcome, seconds
PROGRESS = 13  # lease, done, total
CHECKPOINT = 14  # lease, text
STOPPING = 15  # lease, threads: the answer to STOP, with the thread of a loop that is the job's own
READY = 16  # the packed options of its handlers, by name
FULL = 17  # why: the runner has reached --max-jobs or --max-memory
SHORT = 25  # what ran out, when the job began, whether it keeps meeting shortages
RETURNED = 20  # lease, packed outcome: the handler has ended, but its thread is not yet free
WITHDRAWN = 26  # lease: middleware may still change the outcome that RETURNED gave
LOG_LINES = 27  # lease, text: what a running job has logged so far
BLOCKED = 22  # since when, by which lease, the loop's leases, whether it imports, thread, stack
UNBLOCKED = 23
THREAD_USE = 24  # how many threads the jobs on the loop hold on to, and how many jobs wait for one
OPTIONS = 21  # name, packed options or None: for a handler that READY did not list

# To the project process, which also takes EXIT, and sends READY and OPTIONS.
LOG = 30  # a log record's fields
SIGNAL = 31  # the signal's name, claim, its other arguments
INTERRUPTED = 32  # claim, packed outcome, the error's class and text, packed options
DESCRIBE = 33  # a handler's name
CHORE = 34  # its name, the worker's name

# From the project process.
CHORE_DONE = 40  # its name, and then the `again_in`, `wake` and `error` of its result
RETRY_DELAY = 41  # lease, seconds
GONE = 42  # it has died, and will answer no earlier request

_OUTCOMES = {kind.__name__: kind for kind in get_args(Outcome)}
_FIELDS = {kind: [field.name for field in dataclasses.fields(kind)] for kind in get_args(Outcome)}
# Length, sender, and whether more frames of this message follow.
_HEADER = struct.Struct("HH?")
_ROOM = getattr(select, "PIPE_BUF", 512) - _HEADER.size  # Windows has none, and uses no frames.
# Later formats look for objects that repeat, which takes a third of the time and saves little.
_FORMAT = 2


def pack_outcome(outcome: Outcome) -> PackedOutcome:
    """The outcome as plain values. The commonest one is None, which costs nothing to send."""
    if outcome is NO_RESULT:
        return None
    fields = {name: getattr(outcome, name) for name in _FIELDS[type(outcome)]}
    if "error" in fields:
        fields["error"] = tuple(fields["error"])
    return type(outcome).__name__, fields


def unpack_outcome(packed: PackedOutcome) -> Outcome:
    if packed is None:
        return NO_RESULT
    kind, fields = packed
    if "error" in fields:
        fields = fields | {"error": ErrorDetails(*fields["error"])}
    outcome: Outcome = _OUTCOMES[kind](**fields)
    return outcome


def pack_options(options: Options) -> dict[str, Any]:
    """The options that are plain values. The project's functions and classes stay behind."""
    values = {field.name: getattr(options, field.name) for field in dataclasses.fields(options)}
    plain = {k: v for k, v in values.items() if v is None or type(v) in {bool, int, float, str}}
    has_function = options.backoff_function or callable(options.backoff)
    return plain | {"rate": options.rate and tuple(options.rate), "backoff_function": has_function}


def unpack_options(packed: dict[str, Any]) -> Options:
    return dataclasses.replace(Options(**packed), rate=packed["rate"] and Rate(*packed["rate"]))


def frames(messages: list[Message], sender: int = 0) -> list[bytes]:
    data = marshal.dumps(messages, _FORMAT)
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
