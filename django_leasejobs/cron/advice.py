"""What to write in place of an expression that does not have five fields.

A suggestion means what was typed. If it cannot, the advice says what is different.
"""

import re
from collections.abc import Sequence
from contextlib import suppress

from .days import ever_occurs
from .fields import UNITS, WEEKDAY, Field, Unit, read_field
from .weekday_idiom import both_days_warning

ORDER = "minute, hour, day of month, month, day of week"

_SECOND = Unit("second", 0, 59)
_YEAR = re.compile(r"[0-9]{4}([-,/][0-9]+)*|\*/[0-9]+")
_NUMBERS = re.compile(r"[-0-9*?,/]+")
_TIME_OF_DAY = re.compile(r"(?:at )?([01]?[0-9]|2[0-3]):([0-5][0-9])")
# A day's number, as opposed to the number of a step or the number after `#`.
_DAY_NUMBER = re.compile(r"(?<![/#0-9])[1-7](?![0-9])")


def explain_count(words: list[str], text: str) -> str:
    count = f"it has {len(words)} field{'s' * (len(words) != 1)}, and needs five ({ORDER})."
    if len(words) > len(UNITS):
        return _explain_extra_fields(words, count)
    if match := _TIME_OF_DAY.fullmatch(text):
        return f"{count} For {text} every day, write '{int(match[2])} {int(match[1])} * * *'."
    if len(text.split()) > len(words):
        return f"{count} A space beside ',', '-' or '/' starts no new field: remove a stray sign."
    return f"{count} Write * for a field that can be anything, as in '30 2 * * *'."


def explain_words_after_alias(alias: str, meaning: str, rest: Sequence[str]) -> str:
    fields = meaning.split()
    if fields[1] == "0" and (match := _TIME_OF_DAY.fullmatch(" ".join(rest))):
        timed = [str(int(match[2])), str(int(match[1])), *fields[2:]]
        return f"an alias takes no time of day. Write {' '.join(timed)!r}."
    if rest[0].lower() in {"at", "on"} or rest[0][0].isdigit() or _field(rest[0], WEEKDAY):
        return f"{alias} means {meaning!r}. For another time, write the five fields ({ORDER})."
    return _explain_command([alias])


def _explain_extra_fields(words: list[str], count: str) -> str:
    head, extra = words[:5], words[5:]
    if extra[0].startswith("#"):
        return "'#' stands apart. Join it to its day, as in MON#1, or remove the comment."
    if len(extra) == 1 and re.match(r"[0-9]{4}", extra[0]) and _YEAR.fullmatch(extra[0]):
        return f"{count} {_without_year(head, extra[0])}"
    readings = []
    if _is_valid(words[1:6]) and _field(words[0], _SECOND):
        readings.append(f"If the first field is seconds, {_with_seconds(words[0], words[1:6])}")
        if len(extra) > 1 and extra[1] != "*":
            year = _YEAR.fullmatch(extra[1])
            readings.append(_year_is_lost(extra[1]) if year else "Leave out any command.")
    if _is_valid(head) and len(extra) == 1 and _field(extra[0], _SECOND):
        if extra[0] == "*":
            readings.append(f"If the last field is the year, write {_suggest(head)}")
        if "?" not in head:
            readings.append(f"If the last field is seconds, {_with_seconds(extra[0], head)}")
    if readings:
        return f"{count} Libraries disagree on where seconds go. {' '.join(readings)}"
    if not _is_valid(head):
        return f"{count} Write it like '30 2 * * *', with no command."
    if all(_NUMBERS.fullmatch(word) for word in extra):
        return f"{count} Seconds and years are not supported. Join a field's values with commas."
    return _explain_words(head, extra, count)


def _explain_words(head: list[str], extra: list[str], count: str) -> str:
    days = " ".join([head[4], *extra])
    days = re.sub(r" (?:to|through|thru) ", "-", days, flags=re.IGNORECASE)
    days = re.sub(r" (?:and |& )?", ",", days, flags=re.IGNORECASE)
    if head[4] != "*" and _field(days, WEEKDAY):
        return f"{count} The days are one field: write {' '.join([*head[:4], days])!r}."
    return _explain_command(head)


def _with_seconds(text: str, words: list[str]) -> str:
    seconds = read_field(text, _SECOND).values
    if seconds == (0,):
        return f"write {_suggest(words)}"
    if len(seconds) == 1:
        return f"it can only run at second 0, not {seconds[0]}: write {_suggest(words)}"
    step = 60 // len(seconds)
    if seconds == tuple(range(0, 60, step)) and set(words) <= {"*", "?"}:
        return f"give the schedule every={step} in place of `cron`."
    return "it runs several times a minute, which only `every` can do, and then at all hours."


def _without_year(words: list[str], year: str) -> str:
    if not _is_valid(words):
        return "A year is not supported."
    return f"{_year_is_lost(year)} For every year, write {_suggest(words)}"


def _year_is_lost(year: str) -> str:
    return (
        f"A year is not supported, so a schedule would not keep to {year}: check the year in the "
        "handler, or enqueue a single job with `run_at`."
    )


def _suggest(words: list[str]) -> str:
    """The five fields as the end of a sentence, and how other libraries read their days."""
    text = f"{' '.join(words)!r}."
    named = _DAY_NUMBER.sub(lambda day: WEEKDAY.names[int(day[0]) - 1][:3], words[4])
    if "?" in words and named != words[4] and "0" not in words[4]:
        return (
            f"{' '.join([*words[:4], named])!r} if it comes from Quartz or AWS, where 1 is Sunday. "
            f"Where 1 is Monday, as in Spring and here, write {text}"
        )
    warning = both_days_warning(*_fields(words))
    return f"{text} {warning}" if warning else text


def _explain_command(words: list[str]) -> str:
    return (
        "it looks like a crontab line with its command. "
        f"Keep only {' '.join(words)!r}: the schedule's handler is what runs. "
        "If the rest names a time zone, give that as the schedule's timezone."
    )


def _field(word: str, unit: Unit) -> Field | None:
    with suppress(ValueError):
        return read_field(word.upper(), unit)
    return None


def _fields(words: list[str]) -> list[Field]:
    return [field for field in map(_field, words, UNITS) if field]


def _is_valid(words: list[str]) -> bool:
    fields = _fields(words)
    return len(fields) == len(UNITS) and ever_occurs(*fields[2:])
