"""Read an argument that a person has typed, as the type that its parameter is annotated with."""

import ast
import inspect
import json
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.conf import settings
from django.utils import timezone
from django.utils.dateparse import parse_datetime

from . import durations, payloads
from .text import shown

_CONSTANTS = {"true": True, "false": False, "null": None}
_CONSTANTS |= {"True": True, "False": False, "None": None}
_FLAGS = dict.fromkeys(("true", "yes", "on", "1"), True)
_FLAGS |= dict.fromkeys(("false", "no", "off", "0"), False)
# Not "007", "+49" or "12e345", which are more often codes than numbers.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,3999})(\.[0-9]+)?")


def task_uuid(text: str) -> str | None:
    """A Celery task's id in its usual form, if it is a UUID. Celery's log writes `[id]`."""
    with suppress(ValueError):
        return str(UUID(text.strip("[]'\"")))
    return None


def _datetime(text: str) -> datetime:
    if (found := parse_datetime(re.sub(r" ?UTC$", "Z", text.upper()))) is None:
        raise ValueError(text)
    return timezone.make_aware(found) if settings.USE_TZ and timezone.is_naive(found) else found


def _timedelta(text: str) -> timedelta:
    if (seconds := durations.parse(text)) is None:
        raise ValueError(text)
    return timedelta(seconds=seconds)


# By the name of a type: how to read it, and what to ask for.
_READERS: dict[str, tuple[Callable[[str], object], str]] = {
    "int": (int, "a whole number"),
    "float": (float, "a number, such as 1.5"),
    "Decimal": (Decimal, "a number, such as 19.90"),
    "bool": (lambda text: _FLAGS[text.lower()], "true or false"),
    "UUID": (UUID, "a UUID"),
    "date": (date.fromisoformat, "a date, such as 2027-01-31"),
    "time": (time.fromisoformat, "a time, such as 14:00"),
    "datetime": (_datetime, "a date and time, such as 2027-01-31 14:00"),
    "timedelta": (_timedelta, "a duration, such as 90s, 15m or 2h"),
}


def read_word(word: str, annotation: object) -> object:
    """Read a word of a command line. Raise ValueError, whose text follows the argument's name."""
    kind, optional = _kind_of(annotation)
    if optional and word in ("null", "None"):
        return None
    if kind == "str" or kind in _READERS:
        return read_value(word, annotation)
    if (text := word.strip()) in _CONSTANTS:
        return _CONSTANTS[text]
    if _NUMBER.fullmatch(text) or text.startswith(("[", "{", '"')):
        return read_literal(text)
    return word


def read_value(value: object, annotation: object) -> object:
    """Give a text or a number from JSON its parameter's type. Leave any other value as it is."""
    kind, _ = _kind_of(annotation)
    if kind not in _READERS or type(value) not in (str, int, float):
        return value
    read, wanted = _READERS[kind]
    try:
        return read(str(value).strip())
    except (ValueError, ArithmeticError, LookupError):
        raise ValueError(f"must be {wanted}, not {shown(value)}.") from None


def read_literal(text: str) -> Any:
    """Read JSON, or else what Python would print, such as {'account': 4, 'draft': True}."""
    try:
        json.loads(text)  # `decode` alone would accept text after the value.
    except (ValueError, RecursionError) as error:
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return ast.literal_eval(text.strip())
        raise ValueError(f"is not JSON: {error}.") from None
    return payloads.decode(text.strip())


def _kind_of(annotation: object) -> tuple[str, bool]:
    """The name of the one type that an annotation allows, or "", and whether it allows None.

    It goes by the text, since an annotation may name what only a type checker imports.
    """
    text = getattr(annotation, "__forward_arg__", annotation)
    if not isinstance(text, str):
        text = inspect.formatannotation(annotation)
    text = re.sub(r"^(?:\w+\.)?Optional\[(.*)\]$", r"\1 | None", text.strip("'\""))
    if "[" in text:
        return "", False
    names = {name.strip().rpartition(".")[2] for name in text.split("|")}
    kinds = names - {"None"}
    return kinds.pop() if len(kinds) == 1 else "", "None" in names
