"""The pages of jobs, with the operations "Enqueue a job", "Run now" and "Cancel"."""

from functools import partial
from typing import Any

from django.db.models import F, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from django_leasejobs import actions
from django_leasejobs.models import Batch, DeadLetter, Job, State
from django_leasejobs.values.states import UNFINISHED

from . import consequences, no_matches
from . import workflow_operations as workflows
from .enqueue import confirm_enqueue
from .filters import JobFilters, suggestions
from .job_details import job_context, job_facts
from .lines import in_lines_of
from .list_rows import add_calls, with_small_payloads
from .operations import Confirm, Confirmation, operation
from .pagination import ALL_IDS, IndexedQueries, find_page
from .read_only_admin import ReadOnlyAdmin
from .search import Search
from .selection import Selection, read_selection

_FOR_MANY = ("leasejobs_run_jobs", "leasejobs_cancel_jobs")
_LARGE_COLUMNS = ("args", "kwargs", "meta", "checkpoint", "result", "log")


def _indexed_queries(chosen: dict[str, Any]) -> IndexedQueries | None:
    """Queries on the partial index for the chosen state. No index covers all done jobs."""
    state, queue = chosen.get("state"), chosen.get("queue")
    ids = Job.objects.values_list("pk", flat=True).filter(state=state)

    def indexed(order: str, *queries: QuerySet[Any], covers: str = "queue") -> IndexedQueries:
        precise = chosen.keys() & JobFilters.columns <= {"state", covers}
        return IndexedQueries(queries, order, precise)

    if "line" in chosen:
        line = Job.objects.filter(in_lines_of(Q(pk=chosen["line"]))).order_by("behind", "id")
        order = _("They stand in the order of their line.")
        return IndexedQueries([line.values_list("pk", flat=True)], order, precise=False)
    if state in (None, State.DONE):
        return None
    if "batch" in chosen:
        members = ids.filter(batch_id=chosen["batch"]).exclude(state=State.DONE)
        return indexed("", members, covers="batch")
    if state == State.CANCELLED:
        latest = ids.filter(key_held=False).order_by("-finished_at")
        return indexed(_("The latest to be cancelled come first."), latest, covers="")
    if state == State.DEAD:
        letters = DeadLetter.objects.values_list("job_id", flat=True)
        discarded = letters.filter(resolution="discarded").order_by("-closed_at")
        still_open = letters.filter(closed_at=None).order_by("cause")
        order = _("Those with an open dead letter come first, by cause.")
        return indexed(order, still_open, discarded, covers="")
    ids = ids.filter(queue=queue) if queue else ids
    if state == State.LEASED:
        return indexed(_("Those that have run longest come first."), ids.order_by("started_at"))
    if state == State.WAITING:
        return indexed("", ids.order_by("queue"))
    if state == State.SCHEDULED:
        in_queue = ids.filter(due_at__isnull=False).order_by("due_at")
        due = in_queue if queue else ids.order_by("run_at")
        return indexed(_("Those that are due soonest come first."), due)
    order = _("They stand in the order in which they will run.")
    sort = (-F("priority"), "run_at", "id")
    if state == State.BLOCKED:
        return indexed(order, ids.order_by("queue", "limit_key", *sort))
    return indexed(order, *(ids.filter(apart=a).order_by("queue", *sort) for a in (True, False)))


def _id_range(chosen: dict[str, Any]) -> range:
    if "batch" not in chosen:
        return ALL_IDS
    ends = Batch.objects.filter(pk=chosen["batch"]).values_list("first_member_id", "last_member_id")
    first, last = ends.first() or (0, 0)
    return range(first or 0, (last or 0) + 1)


class JobAdmin(ReadOnlyAdmin):
    actions_list = (*_FOR_MANY, "leasejobs_enqueue_job")
    actions_row = ("leasejobs_run_job", "leasejobs_cancel_job")
    actions_detail = ("leasejobs_send_event", "leasejobs_end_sleep", *actions_row)

    def list_page(self, request: HttpRequest) -> HttpResponse:
        form, reveal = JobFilters(request.GET), self.reveals(request)
        chosen = form.chosen
        if "worker" in chosen:
            chosen.setdefault("state", State.LEASED.value)
        rows, filters = form.apply(Job.objects.all()), form.column_filters()
        search = Search(chosen["q"], reveal, "", chosen.get("scope")) if "q" in chosen else None
        page = find_page(rows, search, _indexed_queries(chosen), chosen, _id_range(chosen))
        jobs = page.load(with_small_payloads(Job.objects.defer(*_LARGE_COLUMNS)))
        add_calls(jobs, reveal)
        workflows.add_waits(jobs)
        for job in jobs:
            job.buttons = self.buttons(request, self.actions_row, job)
        rest, state = form.without_position(), chosen.get("state")
        offered: tuple[str, ...] = _FOR_MANY
        if state not in (None, *UNFINISHED):
            offered = ()
        elif state not in (None, State.SCHEDULED):
            offered = ("leasejobs_cancel_jobs",)
        offer_all = filters and jobs and not search and not form.errors
        return self.render(
            request,
            "jobs",
            _("Jobs"),
            form=form,
            chosen=chosen,
            filters=filters,
            jobs=jobs,
            why_none=partial(no_matches.about_jobs, chosen),
            views=[
                (label, self.url(**rest | {"state": value}), value == state)
                for value, label in ((None, _("all")), *State.choices)
            ],
            buttons=self.buttons(request, ["leasejobs_enqueue_job"], name=chosen.get("name")),
            for_ticked=self.buttons(request, offered),
            for_all=self.buttons(request, offered, all=1, **filters) if offer_all else (),
            **page.context(self.url, form),
            **suggestions(),
        )

    def detail_page(self, request: HttpRequest, row: Job) -> HttpResponse:
        context = job_context(request, row, self.reveals(request))
        return self.render(request, "job", _("Job #%(id)s") % {"id": row.pk}, row, **context)

    @operation("enqueue/", gettext_lazy("Enqueue a job"), "enqueue_job")
    def leasejobs_enqueue_job(self, request: HttpRequest) -> Confirmation:
        return confirm_enqueue(self, request)

    @operation("run", gettext_lazy("Run now"), "run_job", when=workflows.may_run_now)
    def leasejobs_run_job(self, request: HttpRequest, job: Job) -> Confirmation:
        workflows.refuse_sleeper(job)
        return self._one(request, job, _confirm_run)

    @operation("run/", gettext_lazy("Run now"), "run_job")
    def leasejobs_run_jobs(self, request: HttpRequest) -> Confirmation:
        rows = workflows.without_sleepers(Job.objects.filter(state=State.SCHEDULED))
        return self._many(request, rows, _confirm_run)

    @operation("send", gettext_lazy("Send the event"), "send_event", when=workflows.waits_for_event)
    def leasejobs_send_event(self, request: HttpRequest, job: Job) -> Confirmation:
        return workflows.confirm_event(job, self.reveals(request))

    @operation("wake", gettext_lazy("End the sleep"), "end_sleep", when=workflows.sleeps)
    def leasejobs_end_sleep(self, request: HttpRequest, job: Job) -> Confirmation:
        return workflows.confirm_end_sleep(request, job, self.reveals(request))

    @operation(
        "cancel",
        gettext_lazy("Cancel"),
        "cancel_job",
        when=lambda job: not (job.finished_at or job.cancel_requested),
        danger=True,
    )
    def leasejobs_cancel_job(self, request: HttpRequest, job: Job) -> Confirmation:
        page = self._one(request, job, _confirm_cancel)
        page.warning = partial(
            consequences.of_dropping, Job.objects.filter(pk=job.pk, finished_at=None)
        )
        return page

    @operation("cancel/", gettext_lazy("Cancel"), "cancel_job", danger=True)
    def leasejobs_cancel_jobs(self, request: HttpRequest) -> Confirmation:
        rows = Job.objects.filter(state__in=UNFINISHED, cancel_requested=False)
        page = self._many(request, rows, _confirm_cancel)
        page.warning = partial(
            consequences.of_dropping_chosen, request, rows, JobFilters(request.GET), "pk"
        )
        return page

    def _one(self, request: HttpRequest, job: Job, confirm: Confirm) -> Confirmation:
        facts = [*job_facts(job, self.reveals(request)), (_("State"), job.get_state_display())]
        return confirm(Selection([job.pk], f"#{job.pk}"), facts=facts)

    def _many(self, request: HttpRequest, rows: QuerySet[Job], confirm: Confirm) -> Confirmation:
        filters = JobFilters(request.GET)
        selection = read_selection(request, rows, filters)
        return confirm(
            selection,
            subject=lambda: _("Jobs (%(which)s)") % {"which": selection.which()},
            changed=selection.changed,
            back_url=self.url(**filters.column_filters()),
            facts=selection.facts,
        )


def _confirm_run(jobs: Selection, **rest: Any) -> Confirmation:
    def act(data: dict[str, Any]) -> str | None:
        count = actions.run_now(jobs)
        text = ngettext(
            "Made %(n)s job due (%(which)s).", "Made %(n)s jobs due (%(which)s).", count
        )
        return jobs.report(text, count)

    text = _("A scheduled job becomes due at once. Limits and paused queues still hold.")
    text += " " + _("Workflows that sleep are left alone.")
    return Confirmation(_("Run now?"), text, _("Run now"), act, **rest)


def _confirm_cancel(jobs: Selection, **rest: Any) -> Confirmation:
    def act(data: dict[str, Any]) -> str | None:
        count = actions.cancel(jobs)
        text = ngettext(
            "Cancelled %(n)s job, or asked it to stop (%(which)s).",
            "Cancelled %(n)s jobs, or asked them to stop (%(which)s).",
            count,
        )
        return jobs.report(text, count)

    text = _(
        "A job that waits will never run. One that is running is asked to stop, and may still "
        "finish. A workflow cancels its children, and runs the undos of its steps. This is final."
    )
    return Confirmation(_("Cancel?"), text, _("Yes, cancel"), act, **rest)
