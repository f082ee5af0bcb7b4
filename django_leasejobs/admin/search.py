"""The search box. The database finds candidates, which are then checked with secrets masked."""

import json
import re
from functools import reduce
from operator import and_, or_
from typing import Any

from django.db.models import F, Q, QuerySet, TextField, Value
from django.db.models.functions import Cast
from django.db.models.lookups import IContains, IRegex

from django_leasejobs.models import Job, Wait
from django_leasejobs.values.scopes import scoped
from django_leasejobs.values.secret_names import MASK, is_secret, leaves
from django_leasejobs.values.typed_text import task_uuid

from .calls import Call
from .masking import secrets_of
from .search_terms import Reading, Term, as_one_term, part_pattern, readings

_CHUNK_SIZE = 60
_JSON_LITERAL = re.compile(r"-?\d+(\.\d+)?|true|false|null", re.IGNORECASE)


class Search:
    """Finds `4`, `#4`, a key, a handler, an argument's value, or pairs such as `account=4`.

    Only users who may see secrets can search for part of a text. For other users, even the time
    that such a search takes would reveal a secret, letter by letter. `prefix` is the lookup path
    from the searched model to the job, such as "job__".
    """

    def __init__(self, text: str, reveal: bool, prefix: str = "", scope: str | None = None) -> None:
        self._stored_key = scoped(scope, text)
        self.text, self.reveal, self.prefix = text, reveal, prefix
        number = re.fullmatch(r"#?\s*([0-9]{1,18}|[0-9]{1,3}(?:,[0-9]{3}){1,5})", text)
        self.job_id = int(number[1].replace(",", "")) if number else None
        self.only_id = bool(number) and text.startswith("#")
        name, value = as_one_term(text)
        # Text that may be part of something longer. A number must be a whole value.
        self._part = value if name is None and not _JSON_LITERAL.fullmatch(value) else ""
        self._readings = [
            reading
            for reading in readings(text)
            if reveal or not any(term.name and is_secret(term.name) for term in reading.terms)
        ]

    def _arguments(self) -> list[Cast]:
        return [Cast(self.prefix + column, TextField()) for column in ("args", "kwargs")]

    def _has_part(self) -> Q:
        """The rows that contain the text. They need no further check."""
        found = Q(**{f"{self.prefix}name__icontains": self._part})
        if self.reveal:
            stored = json.dumps(self._part, ensure_ascii=False)[1:-1]
            texts: list[tuple[Any, str]] = [(column, stored) for column in self._arguments()]
            texts += [(F("error"), self._part)] if self.prefix else []
            for column, part in texts:
                pattern = part_pattern(part)
                found |= Q(IContains(column, part), *([IRegex(column, pattern)] if pattern else []))
            in_key = {f"{self.prefix}key__icontains": self._part}
            if pattern := part_pattern(self._part):
                in_key[f"{self.prefix}key__iregex"] = pattern
            found |= Q(**in_key)
        return found

    def _may_have(self, term: Term) -> Q:
        found = Q()
        for column in self._arguments():
            found |= Q(IContains(column, json.dumps(term.value, ensure_ascii=False)))
            if _JSON_LITERAL.fullmatch(term.value):
                whole = rf"[:,\[]{re.escape(term.value)}[\],}}]"
                found |= Q(IContains(column, term.value), IRegex(column, whole))
        return found

    def _may_fit(self, reading: Reading) -> Q:
        named = Q(**{f"{self.prefix}name__icontains": reading.handler}) if reading.handler else Q()
        return reduce(and_, map(self._may_have, reading.terms), named)

    def newest_ids(self, rows: QuerySet[Any], limit: int) -> list[int]:
        """The ids of the newest `limit` rows that match."""
        by_key = Q(**{f"{self.prefix}key": self.text})
        has_part = self._has_part() if self._part else Q()
        rows = rows.filter(reduce(or_, map(self._may_fit, self._readings), by_key | has_part))
        rows = rows.annotate(has_part=has_part or Value(False)).order_by("-pk")
        columns = [self.prefix + column for column in ("id", "name", "args", "kwargs", "key")]
        found: list[int] = []
        rest = rows
        while len(found) < limit:
            chunk = dict(rest.values_list("pk", "has_part")[:_CHUNK_SIZE])
            unsure = rows.model.objects.filter(
                pk__in=[pk for pk, sure in chunk.items() if not sure]
            )
            fitting = {pk for pk, *job in unsure.values_list("pk", *columns) if self._matches(*job)}
            found += [pk for pk, sure in chunk.items() if sure or pk in fitting]
            if len(chunk) < _CHUNK_SIZE:
                break
            rest = rows.filter(pk__lt=min(chunk))
        return found[:limit]

    def _matches(
        self, job_id: int, name: str, args: object, kwargs: object, key: str | None
    ) -> bool:
        values = {
            (label, text.lower()): text
            for argument_name, argument in Call(name, args, kwargs, self.reveal).named
            for text in set(map(_as_typed, leaves(argument))) - {MASK}
            for label in (None, argument_name.lower())
        }
        # For each way in which the job matches, the stored texts that make it match.
        matches = [[self.text]] if key == self.text else []
        for terms, handler in self._readings:
            wanted = [(term.name, term.value.lower()) for term in terms]
            if handler.lower() in name.lower() and all(pair in values for pair in wanted):
                matches.append([values[pair] for pair in wanted])
        if self.reveal or not matches:
            return bool(matches)
        # The same secrets as on the job's page, so that a search finds only what that page shows.
        job = Job.objects.filter(pk=job_id).first()
        mask = secrets_of(job).mask
        return job is not None and any(list(map(mask, texts)) == texts for texts in matches)

    def indexed_ids(self, rows: QuerySet[Any]) -> list[int]:
        """The ids of the rows that match by job id, held key, task id or awaited event."""
        ids: list[int] = []
        if self.job_id is not None:
            by_id = rows.filter(**{f"{self.prefix}id": self.job_id})
            ids += by_id.order_by("-pk").values_list("pk", flat=True)[:_CHUNK_SIZE]
        if not self.only_id:
            held = {f"{self.prefix}key__stored": self._stored_key, f"{self.prefix}key_held": True}
            ids += self.newest_ids(rows.filter(**held), _CHUNK_SIZE)
            task_ids = {self.text, task_uuid(self.text) or self.text}
            by_task_id = rows.filter(**{f"{self.prefix}task_id__in": task_ids})
            ids += by_task_id.order_by("-pk").values_list("pk", flat=True)[:_CHUNK_SIZE]
            if self.reveal:  # An event's name may hold a secret.
                waits = Wait.objects.filter(event__stored=self._stored_key)
                waiting = list(waits.values_list("job_id", flat=True)[:_CHUNK_SIZE])
                by_event = rows.filter(**{f"{self.prefix}id__in": waiting})
                ids += by_event.order_by("-pk").values_list("pk", flat=True)
        return ids


def _as_typed(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str).strip('"')
