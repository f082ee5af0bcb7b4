"""Jobs: finding one, seeing why it waits, cancelling it or running it now."""

from collections.abc import Callable
from typing import Any

from django.db.models import F, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from django_leasejobs import actions
from django_leasejobs.models import Batch, DeadLetter, Job, State

from . import selection
from .forms import JobFilters, SelectionForm
from .job_details import call_of, story
from .masking import Call, with_small_arguments
from .pagination import Shortcut, find
from .read_only_admin import Confirmation, Console, operation
from .search import Search

_COLUMNS = {"state": "state", "queue": "queue", "name": "name", "batch": "batch_id"}
_COLUMNS |= {"worker": "leased_by"}
_LARGE = ("args", "kwargs", "meta", "checkpoint", "result")


def _shortcut(chosen: dict[str, Any]) -> Shortcut | None:
    """The partial index that holds the chosen jobs. None holds all that are done."""
    state, queue = chosen.get("state"), chosen.get("queue")
    ids = Job.objects.values_list("pk", flat=True).filter(state=state)

    def shortcut(order: str, *queries: QuerySet[Any], covers: str = "queue") -> Shortcut:
        return Shortcut(queries, order, precise=chosen.keys() & _COLUMNS <= {"state", covers})

    if state in (None, State.DONE):
        return None
    if "batch" in chosen:
        members = ids.filter(batch_id=chosen["batch"]).exclude(state="done")
        return shortcut("", members, covers="batch")
    if state == State.CANCELLED:
        latest = ids.filter(key_held=False).order_by("-finished_at")
        return shortcut(_("The latest to be cancelled come first."), latest, covers="")
    if state == State.DEAD:
        letters = DeadLetter.objects.values_list("job_id", flat=True)
        discarded = letters.filter(resolution="discarded").order_by("-closed_at")
        order = _("Those with an open dead letter come first, by cause.")
        return shortcut(
            order, letters.filter(closed_at=None).order_by("cause"), discarded, covers=""
        )
    ids = ids.filter(queue=queue) if queue else ids
    if state == State.LEASED:
        return shortcut(_("Those that have run longest come first."), ids.order_by("started_at"))
    if state == State.SCHEDULED:
        due = (
            ids.filter(due_at__isnull=False).order_by("due_at") if queue else ids.order_by("run_at")
        )
        return shortcut(_("Those that are due soonest come first."), due)
    order, line = (
        _("They stand in the order in which they will run."),
        (-F("priority"), "run_at", "id"),
    )
    if state == State.BLOCKED:
        return shortcut(order, ids.order_by("queue", "limit_key", *line))
    return shortcut(order, *(ids.filter(apart=a).order_by("queue", *line) for a in (True, False)))


def _span(chosen: dict[str, Any]) -> range:
    if "batch" not in chosen:
        return range(2**63 - 1)
    ends = Batch.objects.filter(pk=chosen["batch"]).values_list("first_member_id", "last_member_id")
    first, last = ends.first() or (0, 0)
    return range(first or 0, (last or 0) + 1)


class JobAdmin(Console):
    actions_list = ("leasejobs_run_jobs", "leasejobs_cancel_jobs")
    actions_row = actions_detail = ("leasejobs_run_job", "leasejobs_cancel_job")

    def list_page(self, request: HttpRequest) -> HttpResponse:
        form, reveal = JobFilters(request.GET), self.reveals(request)
        chosen = form.chosen()
        if "worker" in chosen:
            chosen.setdefault("state", "leased")
        filters = {key: chosen[key] for key in _COLUMNS if key in chosen}
        rows = Job.objects.filter(**{_COLUMNS[key]: value for key, value in filters.items()})
        search = Search(chosen["q"], reveal) if "q" in chosen else None
        page = find(rows, search, _shortcut(chosen), chosen, _span(chosen))
        jobs = page.load(with_small_arguments(Job.objects.defer(*_LARGE)))
        for job in jobs:
            job.call = Call(job.name, job.small_args, job.small_kwargs, reveal)
            job.buttons = self.buttons(request, self.actions_row, job)
        rest, state = selection.without_position(chosen), chosen.get("state")
        offered: tuple[str, ...] = self.actions_list
        if state in (State.DONE, State.DEAD, State.CANCELLED):
            offered = ()
        elif state not in (None, State.SCHEDULED):
            offered = ("leasejobs_cancel_jobs",)
        whole = filters and jobs and not search and not form.errors
        return self.page(
            request,
            "jobs",
            _("Jobs"),
            form=form,
            chosen=chosen,
            filters=filters,
            jobs=jobs,
            reveal=reveal,
            views=[
                (label, self.url(**rest | {"state": value}), value == state)
                for value, label in ((None, _("all")), *State.choices)
            ],
            for_ticked=self.buttons(request, offered),
            for_all=self.buttons(request, offered, all=1, **filters) if whole else (),
            **selection.paging(self, page, chosen),
            **selection.suggestions(),
        )

    def detail_page(self, request: HttpRequest, row: Job) -> HttpResponse:
        title = _("Job #%(id)s") % {"id": row.pk}
        return self.page(request, "job", title, row, **story(request, row, self.reveals(request)))

    @operation("run", gettext_lazy("Run now"), "run_job", when=lambda job: job.state == "scheduled")
    def leasejobs_run_job(self, request: HttpRequest, pk: int) -> HttpResponse:
        return self._one(request, pk, _running)

    @operation("run/", gettext_lazy("Run now"), "run_job")
    def leasejobs_run_jobs(self, request: HttpRequest) -> HttpResponse:
        return self._many(request, Job.objects.filter(state="scheduled"), _running)

    @operation(
        "cancel",
        gettext_lazy("Cancel"),
        "cancel_job",
        when=lambda job: not (job.finished_at or job.cancel_requested),
        danger=True,
    )
    def leasejobs_cancel_job(self, request: HttpRequest, pk: int) -> HttpResponse:
        return self._one(request, pk, _cancelling)

    @operation("cancel/", gettext_lazy("Cancel"), "cancel_job", danger=True)
    def leasejobs_cancel_jobs(self, request: HttpRequest) -> HttpResponse:
        unfinished = Job.objects.filter(state__in=("scheduled", "blocked", "ready", "leased"))
        return self._many(request, unfinished, _cancelling)

    def _one(self, request: HttpRequest, pk: int, ask: Callable[..., Confirmation]) -> HttpResponse:
        job = self.row(pk)
        facts = [
            (_("Job"), str(job)),
            (_("State"), job.get_state_display()),
            (_("Arguments"), call_of(job, self.reveals(request)).preview),
        ]
        asked = ask(lambda data: job, f"#{pk}", subject=job, back=self.url(pk), facts=facts)
        return self.confirm(request, asked)

    def _many(
        self, request: HttpRequest, rows: QuerySet[Job], ask: Callable[..., Confirmation]
    ) -> HttpResponse:
        chosen = selection.selection(request, rows, JobFilters(request.GET), _COLUMNS)
        asked = ask(
            chosen.as_confirmed,
            chosen.words,
            subject=_("Jobs (%(which)s)") % {"which": chosen.words},
            back=self.url(**chosen.filters),
            form=SelectionForm,
            initial=chosen.snapshot(),
            facts=chosen.facts,
        )
        return self.confirm(request, asked)


def _running(jobs: Callable[[Any], Any], which: str, **rest: Any) -> Confirmation:
    def act(data: dict[str, Any]) -> str | None:
        count = actions.run_now(jobs(data))
        text = ngettext(
            "Made %(n)s job due (%(which)s).", "Made %(n)s jobs due (%(which)s).", count
        )
        return text % {"n": f"{count:,}", "which": which} if count else None

    text = _("A scheduled job becomes due at once. Limits and paused queues still hold.")
    return Confirmation(_("Run now?"), text, _("Run now"), act, **rest)


def _cancelling(jobs: Callable[[Any], Any], which: str, **rest: Any) -> Confirmation:
    def act(data: dict[str, Any]) -> str | None:
        count = actions.cancel(jobs(data))
        text = ngettext(
            "Cancelled %(n)s job, or asked it to stop (%(which)s).",
            "Cancelled %(n)s jobs, or asked them to stop (%(which)s).",
            count,
        )
        return text % {"n": f"{count:,}", "which": which} if count else None

    text = _(
        "A job that waits will never run. One that is running is asked to stop, and may still "
        "finish. This cannot be undone."
    )
    return Confirmation(_("Cancel?"), text, _("Yes, cancel"), act, danger=True, **rest)
