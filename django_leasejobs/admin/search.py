"""The search box. The database finds candidates, and each is checked as this user would see it."""

import json
import re
from typing import Any

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.db.models.lookups import IContains, IRegex

from .masking import Call, is_secret

_CHUNK = 60
_BARE = re.compile(r"-?\d+(\.\d+)?|true|false|null", re.IGNORECASE)


class Search:
    """`4`, `#4`, a key, a handler, an argument's value, or `account=4`. `prefix` leads to the job.

    Only those who see secrets can search for part of a text. For anyone else, even the time that
    such a search takes would give a secret away, letter by letter.
    """

    def __init__(self, typed: str, reveal: bool, prefix: str = "") -> None:
        self.typed, self.reveal, self.prefix = typed, reveal, prefix
        pair = re.fullmatch(r"([^\W\d]\w*)\s*=\s*(.+)", typed, re.DOTALL)
        self.name: str | None = pair[1] if pair else None
        value = pair[2] if pair else typed
        quoted = len(value) > 2 and value[0] + value[-1] in ('""', "''", "“”")
        self.value = value[1:-1] if quoted else value
        number = re.fullmatch(r"#?\s*([0-9]{1,18}|[0-9]{1,3}(?:,[0-9]{3}){1,5})", typed)
        self.job_id = int(number[1].replace(",", "")) if number else None
        self.only_id = bool(number) and typed.startswith("#")
        self._in_name = not pair and not _BARE.fullmatch(self.value)
        self._in_part = reveal and self._in_name

    def _condition(self) -> Q:
        stored = json.dumps(self.value, ensure_ascii=False)
        found = Q(**{f"{self.prefix}key": self.typed})
        if self.name and is_secret(self.name) and not self.reveal:
            return found
        if self._in_name:
            found |= Q(**{f"{self.prefix}name__icontains": self.value})
        if self._in_part:
            found |= Q(**{f"{self.prefix}key__icontains": self.value})
            found |= Q(error__icontains=self.value) if self.prefix else Q()
        for column in ("args", "kwargs"):
            text = Cast(self.prefix + column, TextField())
            found |= Q(IContains(text, stored[1:-1] if self._in_part else stored))
            if _BARE.fullmatch(self.value):
                whole = rf"[:,\[]{re.escape(self.value)}[\],}}]"
                found |= Q(IContains(text, self.value), IRegex(text, whole))
        return found

    def among(self, rows: QuerySet[Any], most: int) -> list[int]:
        """The ids of the newest `most` rows that match."""
        rows = rows.filter(self._condition()).order_by("-pk")
        if self._in_part:
            return list(rows.values_list("pk", flat=True)[:most])
        columns = [self.prefix + column for column in ("name", "args", "kwargs", "key")]
        found: list[int] = []
        rest = rows
        while len(found) < most:
            chunk = list(rest.values_list("pk", *columns)[:_CHUNK])
            found += [pk for pk, *job in chunk if self._matches(*job)]
            if len(chunk) < _CHUNK:
                break
            rest = rows.filter(pk__lt=chunk[-1][0])
        return found[:most]

    def _matches(self, name: str, args: object, kwargs: object, key: str | None) -> bool:
        if self._in_name and self.value.lower() in name.lower():
            return True
        call = Call(name, args, kwargs, self.reveal)
        if key == self.typed and call.scrub(key) == key:
            return True
        return call.has(self.value, self.name)

    def exact(self, rows: QuerySet[Any]) -> list[int]:
        """The rows that an index finds, however old: by the job's id, or by a key that it holds."""
        ids: list[int] = []
        if self.job_id is not None:
            by_id = rows.filter(**{f"{self.prefix}id": self.job_id})
            ids += by_id.order_by("-pk").values_list("pk", flat=True)[:_CHUNK]
        if not self.only_id:
            held = {f"{self.prefix}key": self.typed, f"{self.prefix}key_held": True}
            ids += self.among(rows.filter(**held), _CHUNK)
        return ids
