"""The ways to read what someone typed into the search box. These are pure functions."""

import re
from typing import NamedTuple

_NAME = r"[^\W\d]\w*"
_QUOTED = r""""[^"]+"|'[^']+'|“[^”]+”"""
_PAIR = re.compile(rf"({_NAME})(?:\s*[=:]\s*|\s+)({_QUOTED}|[^\s,;=]+)(?:[\s,;]+|\Z)")
_HANDLER = re.compile(r"([^\W\d][\w.]*)(?:\s*\((.+)\)|\s+(.+))", re.DOTALL)
_MAX_PAIRS = 8


class Term(NamedTuple):
    """A value, and the name of its argument in lower case. Any argument fits the name None."""

    name: str | None
    value: str


class Reading(NamedTuple):
    """A job fits if it has all of `terms`, and `handler` is part of its handler's name."""

    terms: tuple[Term, ...]
    handler: str = ""


def as_one_term(text: str) -> Term:
    """The whole text as a value, or as `name=value`, where the value may contain anything."""
    if pair := re.fullmatch(rf"({_NAME})\s*=\s*(.+)", text, re.DOTALL):
        return Term(pair[1].lower(), _unquoted(pair[2]))
    return Term(None, _unquoted(text))


def readings(text: str) -> list[Reading]:
    """The text as one term, as `account:4, period 2027-01`, and as such pairs after a handler."""
    found = [Reading((as_one_term(text),)), Reading(_pairs(text))]
    if call := _HANDLER.fullmatch(text):
        found.append(Reading(_pairs(call[2] or call[3]), call[1]))
    return [reading for reading in dict.fromkeys(found) if reading.terms]


def _pairs(text: str) -> tuple[Term, ...]:
    """Empty unless the text consists of pairs only."""
    terms: list[Term] = []
    position = 0
    while len(terms) < _MAX_PAIRS and (pair := _PAIR.match(text, position)):
        terms.append(Term(pair[1].lower(), _unquoted(pair[2])))
        position = pair.end()
    return tuple(terms) if position == len(text) else ()


def _unquoted(value: str) -> str:
    return value[1:-1] if len(value) > 2 and value[0] + value[-1] in ('""', "''", "“”") else value


def part_pattern(text: str) -> str | None:
    """A regular expression that finds `7:2027-01` in a longer text, but not in `227:2027-01`.

    None means that the text may stand anywhere.
    """
    if text.isalnum():
        return None
    inside = "0-9a-z" if ":" in text else "0-9"
    before = f"(^|[^{inside}])" if re.match(f"[{inside}]", text.lower()) else ""
    after = f"($|[^{inside}])" if re.match(f"[{inside}]", text[-1:].lower()) else ""
    return before + re.escape(text) + after if before or after else None
