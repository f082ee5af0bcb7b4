"""The admin's log: writing an action's entries, and reading those that concern one row."""

from collections.abc import Sequence
from typing import Any

from django.contrib.admin.options import get_content_type_for_model
from django.core.paginator import Paginator
from django.db.models import F, Model, Q
from django.http import HttpRequest
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from django_leasejobs.models import Batch, DeadLetter, Job

from .masking import subject_secrets

CHANGED, ADDED, DELETED = 2, 1, 3  # The flags of LogEntry.
# The log has no index on a row's id, and is never pruned, so a larger action would burden it.
MAX_ROWS = 10_000
_BATCH = 1000
_PAGE_SIZE = 100


def _log_entry() -> Any:
    from django.contrib.admin.models import LogEntry  # Importable only with the admin installed.

    return LogEntry


def write(
    request: HttpRequest, model: type[Model], subject: object, message: str, flag: int
) -> None:
    """Log an action. `subject` is the row that it changed, or words for many rows."""
    mask = subject_secrets(request).mask  # The log is also read by users who may not see secrets.
    _log_entry().objects.create(
        user_id=request.user.pk,
        content_type_id=get_content_type_for_model(model).pk,
        object_id=str(subject.pk) if isinstance(subject, Model) else "",
        object_repr=mask(str(subject))[:200],
        action_flag=flag,
        change_message=mask(message),
    )


def write_for_each(request: HttpRequest, model: Any, ids: Sequence[int], message: str) -> None:
    """Give each job or dead letter that a bulk action changed an entry in its own history."""
    entry, job_id = _log_entry(), "job_id" if model is DeadLetter else "pk"
    shared = {
        "user_id": request.user.pk,
        "content_type_id": get_content_type_for_model(model).pk,
        "action_flag": CHANGED,
        "change_message": Truncator(message).chars(500),
    }
    for start in range(0, min(len(ids), MAX_ROWS), _BATCH):
        rows = model.objects.filter(pk__in=ids[start : min(start + _BATCH, MAX_ROWS)])
        entry.objects.bulk_create(
            entry(object_id=str(pk), object_repr=f"{name} #{job}"[:200], **shared)
            for pk, name, job in rows.values_list("pk", "name", F(job_id))
        )


def note_on_limit(count: int) -> str:
    if count <= MAX_ROWS:
        return ""
    return _("Only the first %(n)s have an entry in their own history.") % {"n": f"{MAX_ROWS:,}"}


def page_context(request: HttpRequest, row: Model) -> dict[str, Any]:
    """A job's history includes that of its dead letters, and the cancelling of its batch."""
    about = _about(type(row), [row.pk])
    if isinstance(row, Job):
        about |= _about(DeadLetter, list(row.dead_letters.values_list("pk", flat=True)))
        if row.batch_id and row.cancel_requested:
            about |= _about(Batch, [row.batch_id])
    entries = _log_entry().objects.filter(about).select_related("user")
    page = Paginator(entries.order_by("-action_time", "-pk"), _PAGE_SIZE)
    return {"entries": page.get_page(request.GET.get("page"))}


def _about(model: type[Model], ids: list[Any]) -> Q:
    return Q(content_type=get_content_type_for_model(model), object_id__in=list(map(str, ids)))
