"""Batches: how far each has come, its members and callbacks, and cancelling it."""

from contextlib import suppress
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from django_leasejobs import batches
from django_leasejobs.batches.actions import cancel
from django_leasejobs.db.time_limits import TooSlow, within
from django_leasejobs.models import Batch
from django_leasejobs.values import payloads

from . import selection
from .forms import BatchFilters
from .masking import Call
from .pagination import STATEMENT, Shortcut, find
from .read_only_admin import Confirmation, Console, operation


def _count(rows: list[Any], seconds: float) -> None:
    """Give each batch its `counts`, unless that takes too long."""
    with suppress(TooSlow), within(seconds):
        counts = batches.counts(rows)
        for row in rows:
            row.counts = counts.get(row.pk)


def _callback(stored: Any, reveal: bool) -> dict[str, object] | None:
    if not isinstance(stored, dict):
        return None
    try:
        arguments = [payloads.decode(stored[column]) for column in ("args", "kwargs")]
    except (KeyError, ValueError):
        arguments = [None, None]
    return {
        "name": stored["name"],
        "call": Call(stored["name"], arguments[0], arguments[1], reveal),
    }


class BatchAdmin(Console):
    actions_row = actions_detail = ("leasejobs_cancel_batch",)

    def list_page(self, request: HttpRequest) -> HttpResponse:
        chosen = BatchFilters(request.GET).chosen()
        rows, shortcut, show = Batch.objects.all(), None, chosen.get("show")
        if show:
            rows = rows.filter(closed_at=None, succeeded_at=None)
            shortcut = Shortcut([rows.order_by("-pk").values_list("pk", flat=True)])
        page = find(rows, None, shortcut, chosen)
        found = page.load(Batch.objects.defer("on_finish", "on_success"))
        _count(found, 0.4)
        for batch in found:
            batch.buttons = self.buttons(request, self.actions_row, batch)
        views = [(_("all"), self.url(), not show), (_("unsettled"), self.url(show="open"), show)]
        paging = selection.paging(self, page, chosen)
        return self.page(
            request, "batches", _("Batches"), live=True, batches=found, views=views, **paging
        )

    def detail_page(self, request: HttpRequest, row: Batch) -> HttpResponse:
        _count([row], STATEMENT)
        reveal = self.reveals(request)
        callbacks = [
            ("on_finish", _callback(row.on_finish, reveal), row.on_finish_job_id),
            ("on_success", _callback(row.on_success, reveal), row.on_success_job_id),
        ]
        callbacks = [callback for callback in callbacks if callback[1]]
        title, live = _("Batch #%(id)s") % {"id": row.pk}, row.closed_at is None
        return self.page(request, "batch", title, row, live=live, batch=row, callbacks=callbacks)

    @operation(
        "cancel",
        gettext_lazy("Cancel"),
        "cancel_batch",
        when=lambda batch: batch.can_be_cancelled,
        danger=True,
    )
    def leasejobs_cancel_batch(self, request: HttpRequest, pk: int) -> HttpResponse:
        batch = self.row(pk)
        asked = Confirmation(
            _("Cancel batch #%(id)s?") % {"id": pk},
            _(
                "Members that wait will never run, and running ones are asked to stop. The batch "
                "can no longer succeed. This cannot be undone."
            ),
            _("Yes, cancel"),
            lambda data: _("Cancelled batch #%(id)s.") % {"id": pk} if cancel(batch) else None,
            subject=batch,
            back=self.url(pk),
            facts=[(_("Handler"), batch.name), (_("Members"), f"{batch.total:,}")],
            danger=True,
        )
        return self.confirm(request, asked)
