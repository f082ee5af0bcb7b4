"""The latest log lines of one attempt. They are masked and joined only if they are stored."""

import itertools
import logging
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from django_leasejobs.values.masking import Secrets
from django_leasejobs.values.text import one_line, storable

MAX_LINES = 200
MAX_BYTES = 32_000
# In characters. A record with a traceback is one line here.
LONGEST_LINE = 4000

_ROOM_FOR_NOTE = 64
_FORMATTER = logging.Formatter()


class KnownSecrets(NamedTuple):
    """The secrets that were last found for this log. They are kept, since the search is slow."""

    checkpoint: str | None
    in_checkpoint: Secrets
    in_call: Secrets
    to_mask: Secrets


class _Masked(NamedTuple):
    secrets: Secrets
    message: str
    text: str


@dataclass(slots=True)
class _Line:
    number: int
    created: float
    source: str
    message: str
    masked: _Masked | None = None


class AttemptLog:
    """Any thread may add to it or read it. It has no lock, so a fork or a signal cannot hang it."""

    def __init__(self) -> None:
        self.count = 0
        self.secrets: KnownSecrets | None = None
        self._numbers = itertools.count(1)
        self._lines: deque[_Line] = deque(maxlen=MAX_LINES)

    def add(self, record: logging.LogRecord) -> None:
        source, message = f"{record.levelname:7} {record.name}", _message(record)
        self.count = number = next(self._numbers)
        self._lines.append(_Line(number, record.created, source, message))

    def text(self, secrets: Secrets) -> str:
        """The latest lines that fit, after a note that says how many earlier ones did not."""
        lines, room = self._lines.copy(), MAX_BYTES - _ROOM_FOR_NOTE
        kept = []
        for line in reversed(lines):
            text = _masked_text(line, secrets)
            if (room := room - len(text.encode()) - 1) < 0:
                break
            kept.append(text)
        if dropped := max((line.number for line in lines), default=0) - len(kept):
            kept.append(f"[{dropped:,} earlier line{' was' if dropped == 1 else 's were'} dropped]")
        return "\n".join(reversed(kept))


def _message(record: logging.LogRecord) -> str:
    parts = ["(a message that cannot be formatted)"]
    with suppress(Exception):
        # A handler may have formatted it already, and an argument's __str__ may run a query.
        parts = [getattr(record, "message", None) or record.getMessage()]
        if record.exc_info and record.exc_info[0]:
            parts.append(record.exc_text or _FORMATTER.formatException(record.exc_info))
        if record.stack_info:
            parts.append(record.stack_info)
    return storable("\n".join(map(str, parts)), LONGEST_LINE)


def _masked_text(line: _Line, secrets: Secrets) -> str:
    """A line is masked again when the secrets change. What was masked before stays masked."""
    masked = line.masked
    if masked is None or masked.secrets is not secrets:
        message = secrets.mask(masked.message if masked else line.message)
        line.masked = masked = _Masked(secrets, message, _format(line, message))
    return masked.text


def _format(line: _Line, message: str) -> str:
    """Further lines of a message are indented, so that none can pass for a record of its own."""
    rows = message.rstrip("\n").split("\n")
    message = "\n    ".join(r if r.isprintable() else one_line(r, 2 * LONGEST_LINE) for r in rows)
    time = datetime.fromtimestamp(line.created, UTC).isoformat(" ", "milliseconds")[:-6]
    return f"{time}Z {one_line(line.source)}: {storable(message, LONGEST_LINE + 100)}"
