"""Turn a cron expression as people type it into five checked fields."""

import re
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

from .days import ever_occurs
from .fields import UNITS, Field, read_field
from .punctuation import clean_punctuation

MAX_LENGTH = 500
"""The most characters in an expression, as typed and in its clean form."""

_ALIASES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
    "@minutely": "* * * * *",
}
_ORDER = "minute, hour, day of month, month, day of week"

# A separate `#1` or `#L` may belong to the day before it, so it is not treated as a comment.
_COMMENT = re.compile(r"\s#(?!\s*(?:\d|l|last)\b).*\Z", re.IGNORECASE)
# No field starts or ends with these signs, so a space next to one does not separate two fields.
_LOOSE_SIGN = re.compile(r" ?(,|-|/(?= ?[0-9])) ?")


class Expression(NamedTuple):
    minute: Field
    hour: Field
    day: Field
    month: Field
    weekday: Field

    @property
    def text(self) -> str:
        return " ".join(field.text for field in self)

    @property
    def follows_real_time(self) -> bool:
        return self.minute.wildcard or self.hour.wildcard


def normalize(cron: str) -> str:
    """Return the clean form: five fields, single spaces, numbers in place of names.

    Raises ValueError, with the cause and the likely fix, for an expression that is
    malformed or ambiguous, or whose date never occurs.
    """
    return parse(cron).text


def parse(cron: object) -> Expression:
    """Return the fields of `cron`, or raise ValueError as `normalize` does."""
    if not isinstance(cron, str):
        raise ValueError(
            f"A cron expression is text such as '30 2 * * *', not {type(cron).__name__}."
        )
    _check_length(cron)
    return _parse(cron)


def _check_length(cron: str) -> None:
    if len(cron) > MAX_LENGTH:
        raise ValueError(
            f"The cron expression has {len(cron)} characters, and the limit is {MAX_LENGTH}. "
            "Shorten it with ranges (1-5) or steps (*/5)."
        )


@lru_cache(maxsize=4096)
def _parse(cron: str) -> Expression:
    try:
        expression = _read(_split(cron))
    except ValueError as error:
        raise ValueError(f"Cron expression {cron!r}: {error}") from None
    _check_length(expression.text)
    return expression


def _read(words: list[str]) -> Expression:
    expression = Expression(
        *(read_field(word.upper(), unit) for word, unit in zip(words, UNITS, strict=True))
    )
    _, _, day, month, weekday = expression
    if ever_occurs(day, month, weekday):
        return expression
    if weekday.text == "*":
        raise ValueError(
            f"day {day.text} never occurs in month {month.text}. "
            "Choose an earlier day, or write L for the last day of the month."
        )
    raise ValueError(
        f"day {day.text} of month {month.text} never falls on day of week {weekday.text}. "
        "Write * for one of the two day fields."
    )


def _split(cron: str) -> list[str]:
    text = " ".join(clean_punctuation(_COMMENT.sub("", clean_punctuation(cron))).split())
    if not text:
        raise ValueError(f"it is empty. Give five fields ({_ORDER}), such as '30 2 * * *'.")
    if match := re.match(r"(?:CRON_)?TZ ?= ?(\S*)", text, re.IGNORECASE):
        raise ValueError(f"it names a time zone. Give {match[1]!r} as the schedule's timezone.")
    if text.startswith("@"):
        return _expand_alias(*text.split()).split()
    words = _LOOSE_SIGN.sub(r"\1", text).split()
    if len(words) != len(UNITS):
        raise ValueError(_explain_count(words, text))
    return words


def _expand_alias(word: str, *rest: str) -> str:
    alias = word.lower()
    if alias == "@reboot":
        raise ValueError("@reboot is not a time. Enqueue the job when you deploy instead.")
    if alias == "@every":
        raise ValueError("@every is an interval. Give the schedule `every` in place of `cron`.")
    if alias not in _ALIASES:
        close = get_close_matches(alias, _ALIASES, n=1, cutoff=0.75)
        fix = f"Did you mean {close[0]}?" if close else f"Use one of {', '.join(_ALIASES)}."
        raise ValueError(f"{word!r} is not a known alias. {fix}")
    if rest:
        raise ValueError(_explain_command([alias]))
    return _ALIASES[alias]


def _explain_count(words: list[str], text: str) -> str:
    count = f"it has {len(words)} field{'s' * (len(words) != 1)}, and needs five ({_ORDER})."
    if len(words) > len(UNITS):
        return _explain_extra_fields(words, count)
    if (alias := f"@{text.lower()}") in _ALIASES:
        return f"an alias starts with @. Did you mean {alias}?"
    if match := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", text):
        return f"{count} For {text} every day, write '{int(match[2])} {int(match[1])} * * *'."
    if len(text.split()) > len(words):
        return f"{count} A space beside ',', '-' or '/' starts no new field: remove a stray sign."
    return f"{count} Write * for a field that can be anything, as in '30 2 * * *'."


def _explain_extra_fields(words: list[str], count: str) -> str:
    head, extra = words[:5], words[5:]
    if extra[0].startswith("#"):
        return "'#' stands apart. Join it to its day, as in MON#1, or remove the comment."
    if len(extra) == 1 and re.fullmatch(r"[0-9]{4}([-,/][0-9]+)*", extra[0]):
        return f"{count} A year is not supported. Did you mean {' '.join(head)!r}?"
    if len(extra) <= 2 and _is_valid(words[1:6]):
        return (
            f"{count} Libraries disagree on where seconds go. If the first field is seconds, "
            f"write {' '.join(words[1:6])!r}; for intervals under a minute, use `every`."
        )
    if not _is_valid(head):
        return f"{count} Write it like '30 2 * * *', with no command."
    if all(re.fullmatch(r"[-0-9*?,/]+", word) for word in extra):
        return f"{count} Seconds and years are not supported. Did you mean {' '.join(head)!r}?"
    return _explain_command(head)


def _explain_command(words: list[str]) -> str:
    return (
        "it looks like a crontab line with its command. "
        f"Keep only {' '.join(words)!r}: the schedule's handler is what runs."
    )


def _is_valid(words: list[str]) -> bool:
    try:
        _read(words)
    except ValueError:
        return False
    return True
