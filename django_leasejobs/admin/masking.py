"""A job's arguments with secrets masked. Django's error reports define which names are secret."""

import inspect
import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.utils.translation import gettext as _
from django.views.debug import SafeExceptionReporterFilter, get_default_exception_reporter_filter

from django_leasejobs.core import registry
from django_leasejobs.db.time_limits import if_small
from django_leasejobs.values.text import storable

MASK = "********"
# A shorter value occurs in almost any text, so the places that were masked would reveal it.
_MIN_SECRET_LENGTH = 4
_MAX_SIZE_IN_LISTS = 2000
_MAX_SHOWN_LENGTH = 20_000
_MAX_ROWS = 200
_MAX_SECRETS = 1000


class Argument(NamedTuple):
    name: str
    text: str
    kind: str  # The name of the type, if JSON does not show it.


def is_secret(name: str) -> bool:
    active, default = get_default_exception_reporter_filter(), SafeExceptionReporterFilter
    return bool(getattr(active, "hidden_settings", default.hidden_settings).search(name))


def _positional_names(handler_name: str, count: int) -> list[str | None]:
    """The names of the handler's first `count` parameters, with None for an unknown name."""
    handler = registry.find_quietly(handler_name)
    names: list[str | None] = []
    for parameter in handler.parameters.signature.parameters.values() if handler else ():
        if parameter.kind is inspect.Parameter.VAR_POSITIONAL:
            names += [f"{parameter.name}[{n}]" for n in range(count - len(names))]
        elif parameter.kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD:
            names.append(parameter.name)
    # Too few names mean that the signature has changed, so any of the names may be wrong.
    return names[:count] if len(names) >= count else [None] * count


def with_small_arguments(rows: QuerySet[Any], prefix: str = "") -> QuerySet[Any]:
    """Add `small_args` and `small_kwargs`, which are None if too large to show in a list."""
    small = {f"small_{c}": if_small(prefix + c, _MAX_SIZE_IN_LISTS) for c in ("args", "kwargs")}
    return rows.annotate(**small)  # type: ignore[no-any-return]


class Call:
    """Arguments by name, masked unless `reveal`. Secrets in `former` calls are masked too."""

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
        self.named: list[tuple[str, object]] = []
        if isinstance(args, list) and isinstance(kwargs, dict):
            names = _positional_names(handler, len(args)) if args else []
            for place, (name, value) in enumerate(zip(names, args, strict=True), 1):
                self.named.append((name or str(place), self._masked(value, name)))
            self.named += [(name, self._masked(value, name)) for name, value in kwargs.items()]
        elif args is not None and kwargs is not None:
            self.named = [(_("unreadable"), self._masked([args, kwargs], None))]

    def _masked(self, value: object, name: str | None = "") -> object:
        if self.reveal:
            return value
        if name is None or (name and is_secret(name)):
            texts = (str(leaf) for leaf in _leaves(value) if not isinstance(leaf, bool | None))
            self._secrets.update(text for text in texts if len(text) >= _MIN_SECRET_LENGTH)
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
        """Mask this call's secrets wherever they occur in a key, an error or a traceback."""
        if text and not self.reveal and (not self.known or len(self._secrets) > _MAX_SECRETS):
            return MASK
        return self._pattern.sub(MASK, text) if text and self._pattern else text or ""

    def scrub_in(self, text: str, part: str | None) -> str:
        """Scrub only `part` of a message. The rest is our own wording, and has no secrets."""
        return text.replace(part, self.scrub(part)) if part else text

    def _text(self, value: object, indent: int | None = None) -> str:
        text = json.dumps(value, ensure_ascii=False, indent=indent, default=str)
        return (self.scrub(text) if self.known else text).replace(f'"{MASK}"', MASK)

    def show(self, value: object) -> str:
        """Format a result or a checkpoint, masked by the same rules as the arguments."""
        masked = self._masked(value)
        vars(self).pop("_pattern", None)
        # A value that could not be decoded is raw JSON text, and may contain secret names.
        if not self.reveal and isinstance(value, str) and '"$type"' in value:
            return MASK
        return storable(self._text(masked, 2), _MAX_SHOWN_LENGTH)

    @cached_property
    def arguments(self) -> list[Argument]:
        plain = (str, int, float, list, dict, type(None))
        rows = [
            Argument(
                storable(name, 200),
                storable(self._text(value, 2), _MAX_SHOWN_LENGTH),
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
        text = ", ".join(f"{name}={self._text(value)}" for name, value in self.named)
        return text if len(text) <= 140 else text[:139] + "…"

    def has(self, value: str, name: str | None = None) -> bool:
        """Whether an argument (with `name`, that argument) shows exactly this value, unmasked."""
        return any(
            self.scrub(leaf if isinstance(leaf, str) else self._text(leaf).strip('"')).lower()
            == value.lower()
            != MASK
            for label, argument in self.named
            if name in (None, label)
            for leaf in _leaves(argument)
        )


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value
