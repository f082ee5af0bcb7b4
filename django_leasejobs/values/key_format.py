"""A format string that makes keys, and never builds a text much longer than a key may be."""

import re
import string
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from .errors import InvalidOption
from .text import LONGEST_KEY

_SPEC = re.compile(
    r"(?:.?[<>=^])?[-+ ]?z?#?(?P<width>\d*)[,_]?(?:\.(?P<precision>\d*)[,_]?)?(?P<type>.?)",
    re.DOTALL,
)


class TooLong(Exception):
    """A field would be longer than any key."""


class KeyFormat:
    """A checked `key` or `limit_by` string. `names` are the arguments that it uses."""

    def __init__(self, template: str, what: str) -> None:
        self._template, self._what = template, what
        self._has_specs = False
        self.names: list[str] = []
        try:
            self._read(template, nested=False)
        except InvalidOption:
            raise
        except ValueError as error:
            raise InvalidOption(f"{what} {template!r} is not a format string: {error}.") from None

    def _read(self, text: str, *, nested: bool) -> None:
        subject = f"{self._what} {self._template!r}"
        for _, field, spec, conversion in _FORMATTER.parse(text):
            if field is None:
                continue
            name = re.split(r"[.\[]", field)[0]
            if conversion not in {None, "r", "s", "a"}:
                raise InvalidOption(f"{subject} has the unknown conversion !{conversion}.")
            if not name.isidentifier():
                raise InvalidOption(f"{subject} must name its arguments, as in {{account}}.")
            self.names.append(name)
            if spec and not nested:
                self._has_specs = True
                self._read(spec, nested=True)

    def render(self, arguments: Mapping[str, Any]) -> str:
        if self._has_specs:
            return _FORMATTER.vformat(self._template, (), arguments)
        return self._template.format_map(arguments)


class _BoundedFormatter(string.Formatter):
    """Refuses a width or a precision that is too large, even one that a nested field gives."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if len(format_spec) > LONGEST_KEY or _least_length(value, format_spec) > LONGEST_KEY:
            raise TooLong
        return format(value, format_spec)


def _least_length(value: object, spec: str) -> int:
    parts = _SPEC.fullmatch(spec)
    if parts is None or not isinstance(value, str | int | float | Decimal):
        return 0
    width, precision = int(parts["width"] or 0), int(parts["precision"] or 0)
    if isinstance(value, str):  # Its precision only cuts it short.
        return width
    if isinstance(value, Decimal) and parts["type"] in {"f", "F", "%"}:  # No exponent is written.
        digits = value.adjusted() if parts["precision"] else abs(value.adjusted())
        return max(width, precision, digits)
    return max(width, precision)


_FORMATTER = _BoundedFormatter()
