"""Arguments, results and checkpoints as text, without the values that have secret names."""

import json
from functools import cached_property
from typing import NamedTuple

from django.utils.translation import gettext as _

from django_leasejobs.core.call_secrets import named_arguments, named_context
from django_leasejobs.values.secret_names import MASK, hide_by_name
from django_leasejobs.values.text import storable

_MAX_SHOWN_LENGTH = 20_000
_MAX_PREVIEW_LENGTH = 140
_MAX_ROWS = 200


class Argument(NamedTuple):
    name: str
    text: str
    kind: str  # The name of the type, if JSON does not show it.


def show(value: object, reveal: bool) -> str:
    """Format a result or a checkpoint."""
    # A value that could not be decoded is raw JSON text, and may contain secret names.
    if not reveal and isinstance(value, str) and '"$type"' in value:
        return MASK
    return storable(_as_text(value if reveal else hide_by_name(value), 2), _MAX_SHOWN_LENGTH)


def captured_rows(origin: object, reveal: bool) -> list[Argument]:
    """What middleware captured, given a row's `meta`."""
    return [
        Argument(
            storable(name, 200),
            show(value if reveal else hide_by_name(value, name=name), reveal=True),
            "",
        )
        for name, value in named_context(origin)
    ]


def _as_text(value: object, indent: int | None = None) -> str:
    text = json.dumps(value, ensure_ascii=False, indent=indent, default=str)
    return text.replace(f'"{MASK}"', MASK)


class Call:
    """Arguments by name. `args` and `kwargs` are None if they were too large to load."""

    def __init__(self, handler: str, args: object, kwargs: object, reveal: bool) -> None:
        # False for arguments that were too large to load, or that cannot be decoded.
        self.known = isinstance(args, list) and isinstance(kwargs, dict)
        self.named: list[tuple[str, object]] = []
        if args is None or kwargs is None:
            return
        for place, (name, value) in enumerate(named_arguments(handler, args, kwargs), 1):
            label = name or (str(place) if self.known else _("unreadable"))
            if reveal:
                self.named.append((label, value))
            else:
                self.named.append((label, MASK if name is None else hide_by_name(value, name=name)))

    @cached_property
    def arguments(self) -> list[Argument]:
        plain = (str, int, float, list, dict, type(None))
        rows = [
            Argument(
                storable(name, 200),
                storable(_as_text(value, 2), _MAX_SHOWN_LENGTH),
                "" if isinstance(value, plain) else type(value).__name__,
            )
            for name, value in self.named[:_MAX_ROWS]
        ]
        if (more := len(self.named) - _MAX_ROWS) > 0:
            rows.append(Argument("…", _("and %(count)s more") % {"count": more}, ""))
        return rows

    @cached_property
    def preview(self) -> str:
        if not self.known:
            return _("(too large for a list, or unreadable)")
        text = ", ".join(f"{name}={_as_text(value)}" for name, value in self.named[:_MAX_ROWS])
        return text if len(text) <= _MAX_PREVIEW_LENGTH else text[: _MAX_PREVIEW_LENGTH - 1] + "…"
