"""Turn a cron expression as people type it into five checked fields."""

import re
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from .advice import ORDER, explain_count, explain_words_after_alias
from .days import ever_occurs
from .fields import UNITS, Field, read_field
from .punctuation import clean_punctuation
from .weekday_idiom import both_days_warning
from .zones import get_zone, looks_like_zone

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

# A separate `#1` or `#L` may belong to the day before it, so it is not treated as a comment.
_COMMENT = re.compile(r"\s#(?!\s*(?:\d|l|last)\b).*\Z", re.IGNORECASE)
# No field starts or ends with these signs, so a space next to one does not separate two fields.
_LOOSE_SIGN = re.compile(r" ?(,|-|/(?= ?[0-9])) ?")
_ZONE_SETTING = re.compile(r"\b(?:CRON_TZ|TZ|timezone) ?= ?([^\s;]*);?", re.IGNORECASE)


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


def warning_about(cron: str) -> str | None:
    """Say why a valid expression probably does not mean what its author thinks."""
    with suppress(ValueError):
        return both_days_warning(*parse(cron))
    return None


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
    text = _clean(cron)
    try:
        expression = _read(_split(text))
    except ValueError as error:
        raise ValueError(f"Cron expression {cron!r}: {_explain_zone(text) or error}") from None
    _check_length(expression.text)
    return expression


def _explain_zone(text: str) -> str | None:
    """If `text` names a zone, say where that belongs, and what the expression is without it."""
    if not (found := _take_zone(text)):
        return None
    zone, rest = found
    try:
        advice = f"it names a time zone. Give {str(get_zone(zone))!r} as the schedule's timezone."
    except ValueError as error:
        advice = f"it names a time zone, which belongs in the schedule's timezone. {error}"
    try:
        _read(_split(rest))
    except ValueError as error:
        return f"{advice} Without the zone: {error}"
    return f"{advice} The expression is then {rest!r}."


def _take_zone(text: str) -> tuple[str, str] | None:
    """The zone that `text` names, and the text without it."""
    if match := _ZONE_SETTING.search(text):
        return match[1], _clean(f"{text[: match.start()]} {text[match.end() :]}")
    words = text.split()
    for start, size in product(range(len(words)), (3, 2, 1)):
        zone = " ".join(words[start : start + size]).strip("()[],;")
        rest = words[:start] + words[start + size :]
        # With four fields left, the word is more likely a misspelled field, as WET is for WED.
        if rest and len(rest) != len(UNITS) - 1 and looks_like_zone(zone):
            return zone, _clean(" ".join(rest).removesuffix(" in").rstrip(",;"))
    return None


def _read(words: list[str]) -> Expression:
    expression = Expression(
        *(read_field(word.upper(), unit) for word, unit in zip(words, UNITS, strict=True))
    )
    day, month, weekday = expression.day, expression.month, expression.weekday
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


def _clean(cron: str) -> str:
    return " ".join(clean_punctuation(_COMMENT.sub("", clean_punctuation(cron))).split())


def _split(text: str) -> list[str]:
    if not text:
        raise ValueError(f"it is empty. Give five fields ({ORDER}), such as '30 2 * * *'.")
    if (alias := f"@{text.lower()}") in _ALIASES:
        raise ValueError(f"an alias starts with @. Did you mean {alias}?")
    if text.startswith("@"):
        return _expand_alias(*text.split()).split()
    words = _LOOSE_SIGN.sub(r"\1", text).split()
    if len(words) != len(UNITS):
        raise ValueError(explain_count(words, text))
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
        raise ValueError(explain_words_after_alias(alias, _ALIASES[alias], rest))
    return _ALIASES[alias]
