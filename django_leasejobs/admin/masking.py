"""A call as one user may see it. What counts as a secret is Django's error reports' decision."""

import inspect
import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from django_leasejobs.core import registry
from django_leasejobs.db.time_limits import if_small
from django_leasejobs.values.text import storable

MASK = "********"
# Shorter values would be found in any text, and so be given away by where they are masked.
SHORTEST_SCRUBBED = 4
LARGEST_IN_LISTS = 2000
_LONGEST_SHOWN = 20_000
_MOST_ROWS = 200
_MOST_SCRUBBED = 1000


class Argument(NamedTuple):
    name: str
    text: str
    # The type, where JSON does not show it.
    kind: str


def is_secret(name: str) -> bool:
    from django.views.debug import SafeExceptionReporterFilter as Standard
    from django.views.debug import get_default_exception_reporter_filter as chosen

    return bool(getattr(chosen(), "hidden_settings", Standard.hidden_settings).search(name))


def positional_names(handler_name: str, count: int) -> list[str | None]:
    """What the handler calls its first `count` arguments: None where that cannot be known."""
    handler = registry.find_quietly(handler_name)
    names: list[str | None] = []
    for parameter in handler.parameters.signature.parameters.values() if handler else ():
        if parameter.kind is inspect.Parameter.VAR_POSITIONAL:
            names += [f"{parameter.name}[{n}]" for n in range(count - len(names))]
        elif parameter.kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD:
            names.append(parameter.name)
    # With too few names the signature has changed, and any of them may be the wrong one.
    return names[:count] if len(names) >= count else [None] * count


def with_small_arguments(rows: QuerySet[Any], prefix: str = "") -> QuerySet[Any]:
    """Add `small_args` and `small_kwargs`, which are None where they are too large for a list."""
    small = {f"small_{c}": if_small(prefix + c, LARGEST_IN_LISTS) for c in ("args", "kwargs")}
    return rows.annotate(**small)  # type: ignore[no-any-return]


class Call:
    """Stored arguments by name, masked unless `reveal`. `former` are earlier (args, kwargs)."""

    def __init__(
        self,
        handler: str,
        args: object,
        kwargs: object,
        reveal: bool,
        former: Iterable[tuple[object, object]] = (),
    ) -> None:
        self.reveal = reveal
        # False for arguments that were too large to load, or that cannot be decoded.
        self.known = isinstance(args, list) and isinstance(kwargs, dict)
        self._secrets: set[str] = set()
        for earlier in former:
            self._secrets |= Call(handler, *earlier, reveal)._secrets
        self._named: list[tuple[str, object]] = []
        if isinstance(args, list) and isinstance(kwargs, dict):
            names = positional_names(handler, len(args)) if args else []
            for place, (name, value) in enumerate(zip(names, args, strict=True), 1):
                self._named.append((name or str(place), self._masked(value, name)))
            self._named += [(name, self._masked(value, name)) for name, value in kwargs.items()]
        elif args is not None and kwargs is not None:
            self._named = [(_("unreadable"), self._masked([args, kwargs], None))]

    def _masked(self, value: object, name: str | None = "") -> object:
        if self.reveal:
            return value
        if name is None or (name and is_secret(name)):
            texts = (str(leaf) for leaf in leaves(value) if not isinstance(leaf, bool | None))
            self._secrets.update(text for text in texts if len(text) >= SHORTEST_SCRUBBED)
            return MASK
        if isinstance(value, dict):
            return {key: self._masked(item, key) for key, item in value.items()}
        if isinstance(value, list):
            # As in a list of headers: ["Authorization", "Bearer ..."].
            if len(value) == 2 and isinstance(value[0], str):
                return [value[0], self._masked(value[1], value[0])]
            return [self._masked(item) for item in value]
        return value

    @cached_property
    def _pattern(self) -> re.Pattern[str] | None:
        forms = {
            form
            for secret in self._secrets
            for form in (secret, repr(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1])
        }
        longest_first = sorted(forms, key=len, reverse=True)
        return re.compile("|".join(map(re.escape, longest_first))) if forms else None

    def scrub(self, text: str | None) -> str:
        """A key, an error or a traceback, without the values that are masked in the call."""
        if text and not self.reveal and (not self.known or len(self._secrets) > _MOST_SCRUBBED):
            return MASK
        return self._pattern.sub(MASK, text) if text and self._pattern else text or ""

    def scrub_in(self, text: str, part: str | None) -> str:
        """A text of ours that may quote `part`, which may hold a secret."""
        return text.replace(part, self.scrub(part)) if part else text

    def _text(self, value: object, indent: int | None = None) -> str:
        text = json.dumps(value, ensure_ascii=False, indent=indent, default=str)
        return (self.scrub(text) if self.known else text).replace(f'"{MASK}"', MASK)

    def show(self, value: object) -> str:
        """A result or a checkpoint, under the same rules as the arguments."""
        masked = self._masked(value)
        vars(self).pop("_pattern", None)
        # A value that could not be decoded comes as its JSON, whose names were not looked at.
        if not self.reveal and isinstance(value, str) and '"$type"' in value:
            return MASK
        return storable(self._text(masked, 2), _LONGEST_SHOWN)

    @cached_property
    def arguments(self) -> list[Argument]:
        plain = (str, int, float, list, dict, type(None))
        rows = [
            Argument(
                storable(name, 200),
                storable(self._text(value, 2), _LONGEST_SHOWN),
                "" if isinstance(value, plain) else type(value).__name__,
            )
            for name, value in self._named[:_MOST_ROWS]
        ]
        if (more := len(self._named) - _MOST_ROWS) > 0:
            rows.append(Argument("…", _("and %(count)s more") % {"count": more}, ""))
        return rows

    @cached_property
    def preview(self) -> str:
        if not self.known:
            return _("(too large for a list, or unreadable)")
        text = ", ".join(f"{name}={self._text(value)}" for name, value in self._named)
        return text if len(text) <= 140 else text[:139] + "…"

    def has(self, value: str, name: str | None = None) -> bool:
        """Whether this user can see the value, whole, in any argument or in the named one."""
        return any(
            self.scrub(leaf if isinstance(leaf, str) else self._text(leaf).strip('"')).lower()
            == value.lower()
            != MASK
            for label, held in self._named
            if name in (None, label)
            for leaf in leaves(held)
        )


def leaves(value: object) -> Iterator[object]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value
