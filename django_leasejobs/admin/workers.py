"""Workers, as they report themselves."""

from collections import Counter

from django.db.models import Case, When
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from django_leasejobs.core import registry
from django_leasejobs.db import clock
from django_leasejobs.models import Job, Worker
from django_leasejobs.store import reports

from .read_only_admin import Console

_MOST = 500


class WorkerAdmin(Console):
    def list_page(self, request: HttpRequest) -> HttpResponse:
        in_hand = Counter[str]()
        for _queue, name, held, expired in reports.leases():
            in_hand[name] += held + expired
        # The live by name, so that rows stay put as the page refreshes. Then the latest to go.
        gone_at = Case(When(expires_at__lte=clock(), then="expires_at"))
        rows = Worker.objects.defer("handlers", "schedules")
        workers = rows.order_by(gone_at.desc(nulls_first=True), "name")[:_MOST]
        pairs = [(worker, in_hand[worker.name]) for worker in workers]
        return self.page(request, "workers", _("Workers"), live=True, workers=pairs, most=_MOST)

    def detail_page(self, request: HttpRequest, row: Worker) -> HttpResponse:
        held = Job.objects.filter(state="leased", leased_by=row.name).order_by("started_at")
        shown = ("name", "queue", "started_at", "leased_until", "progress_done", "progress_total")
        return self.page(
            request,
            "worker",
            _("Worker %(name)s") % {"name": row.name},
            inner=True,
            live=True,
            worker=row,
            jobs=held.only(*shown)[:_MOST],
            lacks=sorted(set(registry.names()) - set(row.handlers)),
        )
