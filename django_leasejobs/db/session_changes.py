"""Which statements may leave something in a PostgreSQL session.

Only a round trip could ask the server, so the text is read. In doubt the answer is yes, which
costs a new connection and nothing else.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

# "setting" can be sent again to the same effect. "other" is a lock, a temporary table and the like.
Change = Literal["search_path", "setting", "other"]

_LONGEST_REMEMBERED = 4000
_TEXTS_AND_COMMENTS = re.compile(
    r"""("[^"]*")|\be'(?:[^'\\]|\\.|'')*'|'[^']*'|--[^\n]*|/\*.*?\*/""", re.DOTALL
)
_HARMLESS = re.compile(
    r"""[\s(]*(?:$|(?:select|insert|update|delete|merge|with|values|table|copy|truncate|explain
    |show|begin|start|commit|end|rollback|abort|savepoint|release|lock|notify|fetch|move|close
    |analyze|vacuum|refresh|set\s+(?:local|constraints|transaction))\b)""",
    re.VERBOSE,
)
_SETTING = re.compile(r"\s*(?:re)?set\b")
_SEARCH_PATH = re.compile(r"\s*set\s+search_path\b")
_LASTING_SET_CONFIG = re.compile(
    r"""set_config"?\s*\((?!(?:[^()]|\((?:[^()]|\([^()]*\))*\))*,\s*true\s*\))"""
)
_LASTING = re.compile(
    r"""advisory_(?:un)?lock|setseed|dblink_connect|pg_temp|update\s+(?:pg_catalog\.)?"?pg_settings
    |\b(?:into|create)\s+(?:or\s+replace\s+)?(?:local\s+|global\s+)?temp(?:orary)?\s""",
    re.VERBOSE,
)
# Searching for plain words first keeps a statement of a megabyte cheap.
_HINTS = ("advisory_", "setseed", "dblink_", "temp", "pg_settings")
_LASTING_IN_BODY = re.compile(
    r"""(?:^|[;'$]|\b(?:begin|then|else|loop)\b)\s*
    (?:set\s+(?!local\b|constraints\b|transaction\b)|(?:reset|listen|prepare)\s)""",
    re.VERBOSE,
)


class StatementReader:
    """Reads the statements that are sent to one database."""

    def __init__(self, routines: Iterable[tuple[str, str]] = ()) -> None:
        """`routines` has each function with its body, and each table with a call of its trigger."""
        self._names = _names_that_change(routines)
        self._remembered = lru_cache(1024)(self._read)

    def change(self, sql: str) -> Change | None:
        return self._remembered(sql) if len(sql) < _LONGEST_REMEMBERED else self._read(sql)

    def _read(self, sql: str) -> Change | None:
        text = sql.lower()
        if "'" in text or "--" in text or "/*" in text:
            text = _TEXTS_AND_COMMENTS.sub(lambda found: found[1] or " ", text)
        if _has_lasting_call(text) or _mentions(text, self._names):
            return "other"
        changing = [part for part in text.split(";") if not _HARMLESS.match(part)]
        if not all(map(_SETTING.match, changing)):
            return "other"
        if _LASTING_SET_CONFIG.search(text) or not all(map(_SEARCH_PATH.match, changing)):
            return "setting"
        return "search_path" if changing else None


def _has_lasting_call(text: str) -> bool:
    return any(hint in text for hint in _HINTS) and bool(_LASTING.search(text))


def _mentions(text: str, names: set[str]) -> bool:
    return any(name in text and re.search(rf"\b{re.escape(name)}\b", text) for name in names)


def _names_that_change(routines: Iterable[tuple[str, str]]) -> set[str]:
    """The routines that change the session, and those that mention one that does."""
    bodies = [(name.lower(), re.sub("--.*", "", body.lower())) for name, body in routines]
    names: set[str] = set()
    found = {
        name
        for name, body in bodies
        if _has_lasting_call(body)
        or _LASTING_SET_CONFIG.search(body)
        or _LASTING_IN_BODY.search(body)
    }
    while found:
        names |= found
        found = {name for name, body in bodies if _mentions(body, found)} - names
    return names
