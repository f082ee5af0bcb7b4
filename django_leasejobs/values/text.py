"""Make untrusted text safe to store and to log."""

import difflib
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from uuid import UUID

from .errors import InvalidOption

# In bytes. A name and a key together must fit in one entry of a PostgreSQL index.
LONGEST_NAME = 255
LONGEST_KEY = 1000


def unstorable_character(text: str) -> str | None:
    """Describe the character in `text` that a database cannot store, if there is one."""
    if "\0" in text:
        return "a NUL character"
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return "a lone surrogate"
    return None


def storable(text: str, limit: int) -> str:
    """Escape characters that a database refuses, and cut the middle out of a long text."""
    if len(text) > limit:
        half = limit // 2
        text = f"{text[:half]} … [{len(text) - 2 * half:,} characters left out] … {text[-half:]}"
    return text.replace("\0", "\\x00").encode(errors="backslashreplace").decode()


def one_line(text: str, limit: int = 300) -> str:
    """Escape control characters, so that text cannot fake a log line or control a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in storable(text, limit))


def suggestion(word: object, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?", or "" when nothing is close."""
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(str(word).lower()[:200], by_lower, n=1)
    return f" Did you mean {by_lower[close[0]]!r}?" if close else ""


def clean_name(value: object, what: str) -> str:
    """Return the name of a handler, queue or schedule without the space around it."""
    if not isinstance(value, str):
        raise InvalidOption(f"{what} must be a string, not {value!r:.60}.")
    name = str.strip(value)
    if not name or not name.isprintable() or " " in name or "," in name:
        raise InvalidOption(f"{what} must be one word without commas, not {value!r:.60}.")
    if len(name.encode()) > LONGEST_NAME:
        raise InvalidOption(f"{what} is longer than {LONGEST_NAME} bytes.")
    return name


def split_names(given: Iterable[str]) -> list[str]:
    """Split names that are separated by commas or spaces, and drop repeats."""
    text = given if isinstance(given, str) else " ".join(given)
    return list(dict.fromkeys(text.replace(",", " ").split()))


def read_queues(given: Iterable[str], what: str = "A queue", *, if_none: str = "") -> list[str]:
    """Parse queue names. Raises InvalidOption for an invalid name, or with `if_none` for none."""
    if not (words := split_names(given)) and if_none:
        raise InvalidOption(if_none)
    return [clean_name(word, what) for word in words]


def clean_key(value: object, what: str) -> str:
    """Return a key as text. Numbers, dates and UUIDs give the same key as their strings."""
    if isinstance(value, bool) or not isinstance(value, str | int | UUID | date | Decimal):
        raise InvalidOption(f"{what} must be a string, not {value!r:.60}.")
    key = str.__str__(value) if isinstance(value, str) else str(value)
    if not key:
        raise InvalidOption(f"{what} is empty.")
    if problem := unstorable_character(key):
        raise InvalidOption(f"{what} contains {problem}.")
    if len(key.encode()) > LONGEST_KEY:
        raise InvalidOption(f"{what} is longer than {LONGEST_KEY} bytes. Use a hash of it.")
    return key
