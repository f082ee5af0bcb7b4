"""Jobs and dead letters as rows of a list: their arguments and secrets, but no large payload."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django.db.models import F, Q, QuerySet

from django_leasejobs.core.call_secrets import call_secrets, context_secrets
from django_leasejobs.db.time_limits import if_small
from django_leasejobs.models import DeadLetter
from django_leasejobs.values.masking import Secrets

from .calls import Call
from .masking import edited_letters
from .step_secrets import add_secrets_of_failed_steps

_MAX_PAYLOAD_SIZE = 2000
_MAX_ERROR_LENGTH = 300


def with_small_payloads(rows: QuerySet[Any], prefix: str = "") -> QuerySet[Any]:
    """Load what `add_calls` needs. A payload that is too large for a list is None."""
    added: dict[str, Any] = {
        f"small_{column}": if_small(prefix + column, _MAX_PAYLOAD_SIZE)
        for column in ("args", "kwargs", "checkpoint", "meta")
    }
    added["has_checkpoint"] = Q(**{f"{prefix}checkpoint__isnull": False})
    added["has_meta"] = Q(**{f"{prefix}meta__isnull": False})
    added["job_scope"] = F(f"{prefix}scope")
    return rows.annotate(**added)  # type: ignore[no-any-return]


def add_calls(rows: Sequence[Any], reveal: bool) -> None:
    """Set `call`, `secrets` and `knows_secrets` on jobs or letters from `with_small_payloads`."""
    job_ids = [row.job_id if isinstance(row, DeadLetter) else row.pk for row in rows]
    former_calls = {} if reveal else _former_calls(job_ids)
    for row, job_id in zip(rows, job_ids, strict=True):
        row.call = Call(row.name, row.small_args, row.small_kwargs, reveal)
        calls = [(row.small_args, row.small_kwargs), *former_calls.get(job_id, ())]
        checkpoint = [row.small_checkpoint] if row.has_checkpoint else []
        origin = [row.small_meta] if row.has_meta else []
        row.knows_secrets = not any(None in loaded for loaded in (checkpoint, origin, *calls))
        row.secrets = Secrets(checkpoint) | context_secrets(row.small_meta)
        for call in calls:
            row.secrets |= call_secrets(row.name, *call)


def _former_calls(job_ids: list[int]) -> dict[int, list[tuple[object, object]]]:
    """The args and kwargs that each job had before its edits."""
    small = (if_small(column, _MAX_PAYLOAD_SIZE) for column in ("old_args", "old_kwargs"))
    calls = defaultdict(list)
    for job_id, args, kwargs in edited_letters(job_ids).values_list("job_id", *small):
        calls[job_id].append((args, kwargs))
    return calls


def letters_for_lists(letters: QuerySet[DeadLetter]) -> QuerySet[Any]:
    return with_small_payloads(letters.defer("old_args", "old_kwargs"), "job__")


def add_summaries(letters: list[Any], reveal: bool) -> None:
    """Set `call`, `secrets` and `summary` (the short error) on rows of `letters_for_lists`."""
    add_calls(letters, reveal)
    if not reveal:
        add_secrets_of_failed_steps(letters)
    for letter in letters:
        error = letter.error if reveal or letter.knows_secrets else letter.exception
        letter.summary = error[:_MAX_ERROR_LENGTH] + "…" * (len(error) > _MAX_ERROR_LENGTH)
