"""Make untrusted text safe to store and to log, and check names, keys and scopes."""

import difflib
import reprlib
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from uuid import UUID

from .errors import InvalidOption
from .plain import plain_scalar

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
    if (text := storable(text, limit)).isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


class _ShortRepr(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel, self.maxstring, self.maxother = 3, 60, 60

    def repr1(self, x: object, level: int) -> str:
        if type(x) is int and x.bit_length() > 200:
            return "a very large number"
        for base in (dict, list, tuple, set, frozenset):  # reprlib would write a subclass whole.
            if issubclass(type(x), base):
                return str(getattr(self, f"repr_{base.__name__}")(x, level))
        return super().repr1(x, level)


def shown(value: object) -> str:
    """A short `repr` for an error message, which is quick however large the value is."""
    return _ShortRepr().repr(value)[:60]


def suggestion(word: object, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?", or "" when nothing is close."""
    by_lower = {name.lower(): name for name in known}
    text = word if isinstance(word, str) else shown(word)
    close = difflib.get_close_matches(text[:200].lower(), by_lower, n=1)
    return f" Did you mean {by_lower[close[0]]!r}?" if close else ""


def clean_name(value: object, what: str) -> str:
    """Return the name of a handler or queue without the space around it."""
    name = (value if type(value) is str else _as_text(value, what)).strip()
    if not name or not name.isprintable() or " " in name or "," in name:
        raise InvalidOption(f"{what} must be one word without commas, not {shown(value)}.")
    if len(name.encode()) > LONGEST_NAME:
        raise InvalidOption(f"{what} is longer than {LONGEST_NAME} bytes.")
    return name


def clean_schedule_name(value: object, what: str) -> str:
    """Return a schedule's name. It is never one of a list, so it may have spaces and commas."""
    name = " ".join(_as_text(value, what).split())
    if not name or not name.isprintable():
        raise InvalidOption(f"{what} must be a line of printable text, not {shown(value)}.")
    if len(name.encode()) > LONGEST_NAME:
        raise InvalidOption(f"{what} is longer than {LONGEST_NAME} bytes.")
    return name


def _as_text(value: object, what: str) -> str:
    if not isinstance(text := plain_scalar(value), str):
        raise InvalidOption(f"{what} must be a string, not {shown(value)}.")
    return text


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
    plain = value if type(value) is str else plain_scalar(value)
    if isinstance(plain, bool) or not isinstance(plain, str | int | UUID | date | Decimal):
        raise InvalidOption(f"{what} must be a string, not {shown(value)}.")
    if isinstance(plain, int) and plain.bit_length() > 4 * LONGEST_KEY:
        raise key_too_long(what)
    if not (key := str(plain)):
        raise InvalidOption(f"{what} is empty.")
    if problem := unstorable_character(key[: LONGEST_KEY + 1]):
        raise InvalidOption(f"{what} contains {problem}.")
    if len(key) > LONGEST_KEY or len(key.encode()) > LONGEST_KEY:
        raise key_too_long(what)
    return key


def clean_scope(value: object, what: str) -> str:
    """Return a scope as text. A number or a UUID gives the same scope as its string."""
    scope = clean_key(value, what)
    if not scope.isprintable() or len(scope.encode()) > LONGEST_NAME:
        raise InvalidOption(
            f"{what} must be printable text of at most {LONGEST_NAME} bytes, not {shown(value)}."
        )
    return scope


def key_too_long(what: str) -> InvalidOption:
    return InvalidOption(f"{what} is longer than {LONGEST_KEY} bytes. Use a hash of it.")
