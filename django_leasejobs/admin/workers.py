"""The pages of workers. They show what each worker reports about itself."""

from django.db.models import Case, When
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from django_leasejobs.core import registry
from django_leasejobs.db import clock
from django_leasejobs.models import Job, State, Worker
from django_leasejobs.monitoring.take_snapshot import jobs_by_worker
from django_leasejobs.store import reports

from .read_only_admin import ReadOnlyAdmin

_LIMIT = 500


class WorkerAdmin(ReadOnlyAdmin):
    def list_page(self, request: HttpRequest) -> HttpResponse:
        job_counts = jobs_by_worker(reports.leases())
        # Live workers first, by name, so that a refresh moves no row. Then the latest to stop.
        gone_at = Case(When(expires_at__lte=clock(), then="expires_at"))
        rows = Worker.objects.defer("handlers", "schedules")
        workers = rows.order_by(gone_at.desc(nulls_first=True), "name")[:_LIMIT]
        pairs = [(worker, job_counts[worker.name]) for worker in workers]
        return self.render(
            request,
            "workers",
            _("Workers"),
            live=True,
            workers=pairs,
            any_slots=any(worker.async_slots for worker in workers),
            most=_LIMIT,
        )

    def detail_page(self, request: HttpRequest, row: Worker) -> HttpResponse:
        held = Job.objects.filter(state=State.LEASED, leased_by=row.name).order_by("started_at")
        shown = ("name", "queue", "started_at", "leased_until", "progress_done", "progress_total")
        return self.render(
            request,
            "worker",
            _("Worker %(name)s") % {"name": row.name},
            inner=True,
            live=True,
            worker=row,
            jobs=held.only(*shown)[:_LIMIT],
            most=_LIMIT,
            lacks=sorted(set(registry.names()) - set(row.handlers)),
        )
