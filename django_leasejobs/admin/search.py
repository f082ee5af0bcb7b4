"""The search box. The database finds candidates, which are then checked with secrets masked."""

import json
import re
from typing import Any

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.db.models.lookups import IContains, IRegex

from django_leasejobs.models import Job
from django_leasejobs.values.scopes import scoped
from django_leasejobs.values.secret_names import MASK, is_secret, leaves

from .calls import Call
from .masking import secrets_of

_CHUNK_SIZE = 60
_JSON_LITERAL = re.compile(r"-?\d+(\.\d+)?|true|false|null", re.IGNORECASE)


class Search:
    """Finds `4`, `#4`, a key, a handler, an argument's value, or `account=4`.

    Only users who may see secrets can search for part of a text. For other users, even the time
    that such a search takes would reveal a secret, letter by letter. `prefix` is the lookup path
    from the searched model to the job, such as "job__".
    """

    def __init__(self, text: str, reveal: bool, prefix: str = "", scope: str | None = None) -> None:
        self._stored_key = scoped(scope, text)
        self.text, self.reveal, self.prefix = text, reveal, prefix
        pair = re.fullmatch(r"([^\W\d]\w*)\s*=\s*(.+)", text, re.DOTALL)
        self.name: str | None = pair[1] if pair else None
        value = pair[2] if pair else text
        quoted = len(value) > 2 and value[0] + value[-1] in ('""', "''", "“”")
        self.value = value[1:-1] if quoted else value
        number = re.fullmatch(r"#?\s*([0-9]{1,18}|[0-9]{1,3}(?:,[0-9]{3}){1,5})", text)
        self.job_id = int(number[1].replace(",", "")) if number else None
        self.only_id = bool(number) and text.startswith("#")
        self._searches_names = not pair and not _JSON_LITERAL.fullmatch(self.value)
        self._matches_parts = reveal and self._searches_names

    def _condition(self) -> Q:
        stored = json.dumps(self.value, ensure_ascii=False)
        found = Q(**{f"{self.prefix}key": self.text})
        if self.name and is_secret(self.name) and not self.reveal:
            return found
        if self._searches_names:
            found |= Q(**{f"{self.prefix}name__icontains": self.value})
        if self._matches_parts:
            found |= Q(**{f"{self.prefix}key__icontains": self.value})
            found |= Q(error__icontains=self.value) if self.prefix else Q()
        for column in ("args", "kwargs"):
            column_text = Cast(self.prefix + column, TextField())
            found |= Q(IContains(column_text, stored[1:-1] if self._matches_parts else stored))
            if _JSON_LITERAL.fullmatch(self.value):
                whole = rf"[:,\[]{re.escape(self.value)}[\],}}]"
                found |= Q(IContains(column_text, self.value), IRegex(column_text, whole))
        return found

    def newest_ids(self, rows: QuerySet[Any], limit: int) -> list[int]:
        """The ids of the newest `limit` rows that match."""
        rows = rows.filter(self._condition()).order_by("-pk")
        if self._matches_parts:
            return list(rows.values_list("pk", flat=True)[:limit])
        columns = [self.prefix + column for column in ("id", "name", "args", "kwargs", "key")]
        found: list[int] = []
        rest = rows
        while len(found) < limit:
            chunk = list(rest.values_list("pk", *columns)[:_CHUNK_SIZE])
            found += [pk for pk, *job in chunk if self._matches(*job)]
            if len(chunk) < _CHUNK_SIZE:
                break
            rest = rows.filter(pk__lt=chunk[-1][0])
        return found[:limit]

    def _matches(
        self, job_id: int, name: str, args: object, kwargs: object, key: str | None
    ) -> bool:
        if self._searches_names and self.value.lower() in name.lower():
            return True
        found = [self.text] if key == self.text else []
        for label, argument in Call(name, args, kwargs, self.reveal).named:
            if self.name in (None, label):
                texts = set(map(_as_typed, leaves(argument))) - {MASK}
                found += [text for text in texts if text.lower() == self.value.lower()]
        if self.reveal or not found:
            return bool(found)
        # The same secrets as on the job's page, so that a search finds only what that page shows.
        job = Job.objects.filter(pk=job_id).first()
        secrets = secrets_of(job)
        return job is not None and any(secrets.mask(text) == text for text in found)

    def indexed_ids(self, rows: QuerySet[Any]) -> list[int]:
        """The ids of the rows that match by job id or by held key. Indexes find them at any age."""
        ids: list[int] = []
        if self.job_id is not None:
            by_id = rows.filter(**{f"{self.prefix}id": self.job_id})
            ids += by_id.order_by("-pk").values_list("pk", flat=True)[:_CHUNK_SIZE]
        if not self.only_id:
            held = {f"{self.prefix}key__stored": self._stored_key, f"{self.prefix}key_held": True}
            ids += self.newest_ids(rows.filter(**held), _CHUNK_SIZE)
        return ids


def _as_typed(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str).strip('"')
