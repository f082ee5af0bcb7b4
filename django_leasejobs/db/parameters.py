"""Our statements name their parameters, but are sent with positional ones, as the ORM's are.

A project's `execute_wrapper` may add positional parameters of its own, and the kinds do not mix.
"""

import re
from functools import lru_cache

_PLACEHOLDER = re.compile(r"%%|%\((\w+)\)s")


@lru_cache(maxsize=256)
def positional(statement: str) -> tuple[str, tuple[str, ...]]:
    """The statement with `%s` for each `%(name)s`, and those names in order."""
    names = tuple(name for name in _PLACEHOLDER.findall(statement) if name)
    return _PLACEHOLDER.sub(lambda found: "%s" if found[1] else "%%", statement).strip(), names


def numbered(statement: str) -> tuple[str, list[str]]:
    """The statement with `$1`, `$2` and so on for its parameters, and their names in that order."""
    names = list(dict.fromkeys(positional(statement)[1]))
    text = _PLACEHOLDER.sub(lambda at: f"${names.index(at[1]) + 1}" if at[1] else "%%", statement)
    return text, names
