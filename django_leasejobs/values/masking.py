"""Mask secrets in any text, even where the text has only a part of one, or has it encoded.

Secrets are cut into short overlapping parts, and the text is read once and compared with the set
of those. The work therefore grows with the sum of their sizes, and not with the product.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from .encodings import Span, decoded_runs, readings
from .secret_names import MASK, hide_by_name, leaves, marked_secrets

# A shorter value occurs in almost any text, so the places that were masked would reveal it.
_SHORTEST = 4
# A match needs _PART characters from anywhere in a secret, or _END from its start or its end.
_PART, _END = 8, 6
# Beyond this many characters of secrets, parts do not overlap, which saves time and memory.
_MAX_OVERLAPPING = 50_000
# Where a secret such as "user:password", a cookie or a file divides into smaller ones.
_SEPARATOR = re.compile(r"""[\0\r\n:;,=&@"']|bearer |basic |token """)
_CUT_MARK = re.compile(r" ?(?:…|\.{3,}|\*{3,}) ?")
_REST_OF_WORD = re.compile(r"[^\W_]*")


class Secrets:
    """The secrets in some payloads, and `values` that are secret as a whole."""

    def __init__(self, payloads: Iterable[object] = (), values: Iterable[object] = ()) -> None:
        self._payloads, self._values = list(payloads), list(values)

    def __or__(self, other: "Secrets") -> "Secrets":
        return Secrets(self._payloads + other._payloads, self._values + other._values)

    def mask(self, text: str) -> str:
        """Replace these secrets with MASK, and also any that the text itself marks as secret."""
        if len(text) < _SHORTEST:
            return text
        spans = [
            (reading.original(start), reading.original(end))
            for reading in readings(text)
            for start, end in self._find(reading.text)
        ]
        pieces, done = [], 0
        for start, end in _merged(sorted(spans)):
            pieces += [text[done:start], MASK]
            done = end
        return "".join(pieces) + text[done:]

    def _find(self, text: str) -> Iterator[Span]:
        yield from marked_secrets(text)
        if self._index.parts:
            yield from _whole_words(text, self._index.find(text))
            for span, decoded in decoded_runs(text):
                if any(self._index.find(decoded)):
                    yield span

    @cached_property
    def _index(self) -> "_Index":
        return _Index(self.found)

    @cached_property
    def found(self) -> set[str]:
        """Each secret as text."""
        hidden = list(self._values)
        for payload in self._payloads:
            hide_by_name(payload, hidden)
        found = {str(leaf) for leaf in leaves(hidden) if not isinstance(leaf, bool | None)}
        texts = "\n".join(leaf for leaf in leaves(self._payloads) if isinstance(leaf, str))
        for reading in readings(texts):
            found.update(reading.text[start:end] for start, end in marked_secrets(reading.text))
        return found - {MASK}


class _Index:
    """The parts of some secrets, and the search for those parts."""

    def __init__(self, secrets: set[str]) -> None:
        self.parts: set[str] = set()
        self._starts: set[str] = set()
        self._ends: set[str] = set()
        # How many characters of a secret may lie beside a part that is found.
        self._margin = 0
        # A secret may hold escapes itself, and be shown with those undone.
        joined = _folded("\0".join(reading.text for reading in readings("\0".join(secrets))))
        room = _MAX_OVERLAPPING
        for secret in sorted(set(joined.split("\0")), key=len):
            if len(secret) >= _SHORTEST:
                room -= len(secret)
                self._add(secret, step=1 if room >= 0 else _PART)
        pieces = map(str.strip, _SEPARATOR.split(joined))
        self.parts.update(piece[:_PART] for piece in pieces if len(piece) >= _SHORTEST)
        self._heads = {part[:_SHORTEST] for part in self.parts}

    def _add(self, secret: str, step: int) -> None:
        self.parts.update([secret[at : at + _PART] for at in range(0, len(secret) - _PART, step)])
        self.parts.update((secret[-_PART:], secret[:_END], secret[-_END:]))
        self._starts.add(secret[:_SHORTEST])
        self._ends.add(secret[-_SHORTEST:])
        self._margin = step - 1

    def find(self, text: str) -> Iterator[Span]:
        text, heads = _folded(text), self._heads
        for at in [at for at in range(len(text)) if text[at : at + _SHORTEST] in heads]:
            for size in range(_PART, _SHORTEST - 1, -1):
                # Indentation and rules of dashes are in many texts, and tell nothing.
                if (part := text[at : at + size]) in self.parts and len(part.strip(" -\n")) > 2:
                    margin = self._margin if size == _PART else 0
                    yield max(at - margin, 0), min(at + len(part) + margin, len(text))
                    break
        # Next to a cut, as in "sk_l…", even fewer characters are known to be a secret's.
        for cut in _CUT_MARK.finditer(text):
            for size in range(_SHORTEST, _END):
                start, end = max(cut.start() - size, 0), min(cut.end() + size, len(text))
                if text[start : cut.start()][:_SHORTEST] in self._starts:
                    yield start, cut.start()
                if text[cut.end() : end][-_SHORTEST:] in self._ends:
                    yield cut.end(), end


def _folded(text: str) -> str:
    """The text in lower case and with "+" as a space. Every character keeps its place."""
    return text.replace("İ", "i").lower().replace("ς", "\u03c3").replace("+", " ")


def _whole_words(text: str, spans: Iterable[Span]) -> Iterator[Span]:
    """Widen the spans, since the rest of a word would help to guess the masked part."""
    backwards, done = text[::-1], 0
    for start, end in _merged(sorted(spans)):
        if end > done:
            before = _word_length(backwards, len(text) - start) if text[start].isalnum() else 0
            done = end + (_word_length(text, end) if text[end - 1].isalnum() else 0)
            yield start - before, done


def _word_length(text: str, start: int) -> int:
    word = _REST_OF_WORD.match(text, start)
    return len(word[0]) if word else 0


def _merged(spans: list[Span]) -> list[Span]:
    """Join the sorted spans that touch or overlap."""
    merged: list[Span] = []
    for start, end in spans:
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
