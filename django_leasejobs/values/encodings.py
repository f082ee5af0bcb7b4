"""Undo the encodings that a value may have been given on its way into a text."""

import binascii
import html
import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

Span = tuple[int, int]

# Escapes are undone this many times, as for a URL in JSON in a repr.
_MAX_LAYERS = 3
_ESCAPE = re.compile(
    r"""%[0-7][0-9a-f] | %[c-f][0-9a-f] (?:%[89ab][0-9a-f]){1,3}
    | \\x[c-f][0-9a-f] (?:\\x[89ab][0-9a-f]){1,3} | \\x[0-9a-f]{2}
    | \\(?-i:U)00(?:0[0-9a-f]|10)[0-9a-f]{4} | \\ud[89ab][0-9a-f]{2} \\ud[c-f][0-9a-f]{2}
    | \\u[0-9a-f]{4} | \\(?-i:[nrtbf\\/'"])
    | &(?:\#[0-9]{1,7} | \#x[0-9a-f]{1,6} | [a-z]{2,8});""",
    re.IGNORECASE | re.VERBOSE,
)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{6,}={0,2}")
_HEX = re.compile(r"[0-9a-fA-F]{8,}")


class Reading(NamedTuple):
    """A text with some layers of escapes undone."""

    text: str
    source: "Reading | None" = None
    # Where each escape ends: in `text`, and in the source's text.
    ends: tuple[int, ...] = ()
    source_ends: tuple[int, ...] = ()

    def original(self, place: int) -> int:
        """The place in the original text that corresponds to a place in this reading."""
        if self.source is None:
            return place
        if escapes := bisect_right(self.ends, place):
            place += self.source_ends[escapes - 1] - self.ends[escapes - 1]
        return self.source.original(place)


def readings(text: str) -> Iterator[Reading]:
    """Yield the text, and then the text without each layer of URL, JSON, repr or HTML escapes."""
    reading = Reading(text)
    yield reading
    for _ in range(_MAX_LAYERS):
        if not any(start in reading.text for start in "%\\&"):
            return
        reading = _unescaped(reading)
        if not reading.ends:
            return
        yield reading


def _unescaped(source: Reading) -> Reading:
    ends, source_ends, shrunk = [], [], 0

    def replace(escape: re.Match[str]) -> str:
        nonlocal shrunk
        plain = _unescape(escape[0])
        shrunk += len(escape[0]) - len(plain)
        ends.append(escape.end() - shrunk)
        source_ends.append(escape.end())
        return plain

    text = _ESCAPE.sub(replace, source.text)
    return Reading(text, source, tuple(ends), tuple(source_ends))


@lru_cache(1024)
def _unescape(escape: str) -> str:
    if escape[0] == "&":
        return html.unescape(escape)
    if len(escape) == 2:
        return _CONTROLS.get(escape[1], escape[1])
    data = bytes.fromhex(re.sub(r"%|\\.", "", escape))
    encoding = "utf-8"
    if escape[1] in "uU":
        encoding = "utf-32-be" if len(escape) == len(r"\U0001f511") else "utf-16-be"
    with suppress(UnicodeDecodeError):
        return data.decode(encoding)
    return data.decode("latin-1")


def decoded_runs(text: str) -> Iterator[tuple[Span, str]]:
    """Yield each run that may be base64 or hex, with what it says from every possible start."""
    for run in _BASE64.finditer(text):
        if run[0][1:].islower():  # An ordinary word or path.
            continue
        digits = run[0].rstrip("=").replace("-", "+").replace("_", "/")
        # "A" is six zero bits, which complete the last group.
        padded = (digits[start:] + "A" * ((start - len(digits)) % 4) for start in range(4))
        yield run.span(), b"\0".join(map(binascii.a2b_base64, padded)).decode(errors="replace")
    for run in _HEX.finditer(text):
        yield run.span(), bytes.fromhex(run[0][: len(run[0]) // 2 * 2]).decode(errors="replace")
