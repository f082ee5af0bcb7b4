"""What counts as a secret: a value under a secret name, or one that a text marks as secret."""

import re
from collections.abc import Iterator
from functools import cache

from django.views.debug import SafeExceptionReporterFilter, get_default_exception_reporter_filter

from .encodings import Span

MASK = "********"

# The names that Django's error reports lack. The short ones count only as whole words.
_MORE_NAMES = re.compile(
    r"pwd|credential|cookie|bearer|jwt|sessionid|(?<![a-z])(?:pw|pin|t?otp|cv[vc]|creds?)(?![a-z])",
    re.IGNORECASE,
)
# In each pattern, the last group that matches is the secret. A text may be cut with "…".
# Patterns start with a fixed character and look back for a name, which is many times faster.
_MARKED = [
    re.compile(pattern, re.VERBOSE)
    for pattern in (
        # postgres://user:password@host, but not http://host:8000/@user
        r"""://[^\s/:"']{0,256} : (?!\d{1,5}[/?"',…]) ((?:(?!://)\S){1,512}?)
            (?: @(?![^\s/@"']{0,256}@) | \ ?… )""",
        # https://token@host
        r"""://([^\s/:@"']{16,512})@""",
        # ?api_key=value
        r"""[?&](?P<name>[\w.\[\]-]{1,64}) = ([^\s&"'<>\\)]+)""",
        # "api_key": "value"
        r"""["'](?P<name>[\w.-]{1,64})["'] :\ ? b?(["']) ((?:\\.|(?!\2)[^\\\n])+)""",
        # password=value. Most names are too common in prose and code to count here.
        r"""= (?i: (?<=password=) | (?<=passwd=) | (?<=pwd=) | (?<=secret=) | (?<=token=)
                 | (?<=apikey=) | (?<=api[_-]key=) )
            (?: "([^"\n]+) | '([^'\n]+) | ([^\s&;,"'\\)=]+) )""",
        # Authorization: Bearer value
        r"""(?:Bearer|Basic)\ (?![A-Z]?[a-z]*+(?![\w+/=-])) ([\w.~+/-]{8,}=*)""",
        r""":\ (?: (?<=Authorization:\ ) | (?<=Cookie:\ ) | (?i: (?<=api-key:\ ) | (?<=-token:\ )))
            ([^\r\n"'\\]+)""",
    )
]


def is_secret(name: str) -> bool:
    """Whether a value with this name is secret. A project adds names as for Django's reports."""
    active, default = get_default_exception_reporter_filter(), SafeExceptionReporterFilter
    hidden = getattr(active, "hidden_settings", default.hidden_settings)
    return bool(hidden.search(name) or _MORE_NAMES.search(name))


def marked_secrets(text: str) -> Iterator[Span]:
    """Find what the text itself shows to be secret, such as the password in a URL."""
    for pattern in _MARKED:
        for found in pattern.finditer(text):
            if "name" not in pattern.groupindex or is_secret(found["name"]):
                yield found.span(found.lastindex or 0)


def hide_by_name(value: object, hidden: list[object] | None = None, name: str = "") -> object:
    """Copy a payload with MASK for each value under a secret name. Those are added to `hidden`."""
    secret = cache(is_secret)  # The rows of a large payload repeat the same names.

    def copy(value: object, name: str = "") -> object:
        if name and secret(name):
            if hidden is not None:
                hidden.append(value)
            return MASK
        if isinstance(value, dict):
            # As in a list of variables: {"name": "PASSWORD", "value": "..."}.
            label = value.get("name")
            names = {"value": label} if isinstance(label, str) else {}
            return {key: copy(item, names.get(key, str(key))) for key, item in value.items()}
        if isinstance(value, list | tuple):
            # As in a list of headers: ["Authorization", "Bearer ..."].
            if len(value) == 2 and isinstance(value[0], str):
                return [value[0], copy(value[1], value[0])]
            return [copy(item) for item in value]
        return value

    return copy(value, name)


def leaves(value: object) -> Iterator[object]:
    """The values in a payload that are neither lists nor dicts."""
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value
