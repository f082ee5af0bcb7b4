"""The pages of batches, with the operation "Cancel"."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from django_leasejobs import batches
from django_leasejobs.batches.actions import cancel
from django_leasejobs.batches.outlook import outlook
from django_leasejobs.db.time_limits import TooSlow, within
from django_leasejobs.models import Batch

from . import consequences
from .calls import Call
from .filters import BatchFilters
from .masking import callback_arguments
from .operations import Confirmation, operation
from .pagination import QUERY_TIMEOUT, IndexedQueries, find_page
from .read_only_admin import ReadOnlyAdmin

_CANCEL = gettext_lazy("Cancel")
_LIST_COUNT_TIMEOUT = 0.4


def _add_counts(rows: list[Any], seconds: float) -> None:
    """Set `counts` on each batch, unless counting takes longer than `seconds`."""
    with suppress(TooSlow), within(seconds):
        counts = batches.counts(rows)
        for row in rows:
            row.counts = counts.get(row.pk)


class Callback(NamedTuple):
    option: str  # "on_finish" or "on_success"
    name: str
    call: Call
    job_id: int | None


def _callbacks(batch: Batch, reveal: bool) -> Iterator[Callback]:
    for option, stored, job_id in (
        ("on_finish", batch.on_finish, batch.on_finish_job_id),
        ("on_success", batch.on_success, batch.on_success_job_id),
    ):
        if isinstance(stored, dict):
            call = Call(stored["name"], *callback_arguments(stored), reveal)
            yield Callback(option, stored["name"], call, job_id)


class BatchAdmin(ReadOnlyAdmin):
    actions_row = actions_detail = ("leasejobs_cancel_batch",)

    def list_page(self, request: HttpRequest) -> HttpResponse:
        form = BatchFilters(request.GET)
        rows, index, show = Batch.objects.all(), None, form.chosen.get("show")
        if show:
            rows = rows.filter(closed_at=None, succeeded_at=None)
            index = IndexedQueries([rows.order_by("-pk").values_list("pk", flat=True)])
        page = find_page(rows, None, index, form.chosen)
        found = page.load(Batch.objects.defer("on_finish", "on_success"))
        _add_counts(found, _LIST_COUNT_TIMEOUT)
        for batch in found:
            batch.buttons = self.buttons(request, self.actions_row, batch)
        views = [(_("all"), self.url(), not show), (_("unsettled"), self.url(show="open"), show)]
        context = page.context(self.url, form) | {"batches": found, "views": views, "show": show}
        return self.render(request, "batches", _("Batches"), live=True, **context)

    def detail_page(self, request: HttpRequest, row: Batch) -> HttpResponse:
        _add_counts([row], QUERY_TIMEOUT)
        callbacks = list(_callbacks(row, self.reveals(request)))
        title, live = _("Batch #%(id)s") % {"id": row.pk}, row.closed_at is None
        counts = getattr(row, "counts", None)
        context = {"batch": row, "callbacks": callbacks, "outlook": counts and outlook(row, counts)}
        return self.render(request, "batch", title, row, live=live, **context)

    @operation("cancel", _CANCEL, "cancel_batch", when=lambda b: b.can_be_cancelled, danger=True)
    def leasejobs_cancel_batch(self, request: HttpRequest, batch: Batch) -> Confirmation:
        done = _("Cancelled batch #%(id)s.") % {"id": batch.pk}
        return Confirmation(
            _("Cancel batch #%(id)s?") % {"id": batch.pk},
            _(
                "Members that wait will never run, and running ones are asked to stop. The batch "
                "can no longer succeed. This cannot be undone."
            ),
            _("Yes, cancel"),
            lambda data: done if cancel(batch) else None,
            warning=lambda: consequences.of_cancelling(batch),
            facts=[(_("First handler"), batch.name), (_("Members"), f"{batch.total:,}")],
        )
