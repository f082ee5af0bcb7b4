"""The pages of dead letters: grouped by cause, as a list, and one at a time."""

from functools import partial
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from django_leasejobs.db.time_limits import TooSlow
from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.monitoring.lines import holds_up

from . import causes, no_matches, trials
from .dead_letter_operations import DeadLetterOperations, get_job
from .filters import LETTER_STATES, Filters, LetterFilters, suggestions
from .job_details import job_context
from .list_rows import add_summaries, letters_for_lists
from .pagination import PAGE_SIZE, IndexedQueries, find_page
from .search import Search


def _indexed_queries(chosen: dict[str, Any]) -> IndexedQueries | None:
    ids = DeadLetter.objects.values_list("pk", flat=True)
    order = _("The latest come first.")
    if chosen["show"] == "discarded":
        discarded = ids.filter(resolution="discarded").order_by("-closed_at")
        return IndexedQueries([discarded], order, precise=not chosen.keys() & LetterFilters.columns)
    if chosen["show"] == "replayed":
        return None
    ids = ids.filter(closed_at=None, **{k: chosen[k] for k in ("cause", "queue") if k in chosen})
    precise = not chosen.keys() & {"name", "scope"}
    if "batch" in chosen:
        members = ids.filter(job__batch_id=chosen["batch"], job__state="dead")
        return IndexedQueries([members.order_by("-died_at")], order, precise=precise)
    if "cause" in chosen:
        return IndexedQueries([ids.order_by("-died_at")], order, precise=precise)
    return IndexedQueries([ids.order_by("cause")], precise=precise)


class DeadLetterAdmin(DeadLetterOperations):
    def list_page(self, request: HttpRequest) -> HttpResponse:
        form = LetterFilters(request.GET)
        if form.chosen.get("show") == "trials":
            return self._trials_page(request, form)
        if form.chosen.keys() <= {"queue", "skip"} and not form.errors:
            try:
                return self._causes_page(request, form)
            except TooSlow:
                text = _("There are too many dead letters to group in time, so they are listed.")
                self.message_user(request, text, "warning")
        form.chosen = {"show": "open"} | form.chosen
        return self._letters_page(request, form)

    def _common_context(self, request: HttpRequest, form: Filters) -> dict[str, Any]:
        chosen, rest = form.chosen, form.without_position()
        views: list[tuple[object, str, bool]] = [
            (_("by cause"), self.url(queue=chosen.get("queue")), "show" not in chosen)
        ]
        for value, label in LETTER_STATES:
            views.append((label, self.url(**rest | {"show": value}), value == chosen.get("show")))
        views.append((_("trial replays"), self.url(show="trials"), chosen.get("show") == "trials"))
        context = {"form": form, "chosen": chosen, "views": views}
        return context | suggestions()

    def _causes_page(self, request: HttpRequest, form: Filters) -> HttpResponse:
        queue, skip = form.chosen.get("queue"), form.chosen.get("skip", 0)
        groups = causes.count_by_cause(queue)
        shown = groups[skip : skip + causes.PAGE_SIZE]
        causes.add_samples(shown, queue, self.reveals(request))
        held, recent = trials.held_by_cause(queue), trials.open_and_recent()
        trials.add_reasons(recent, self.reveals(request))
        for group in shown:
            group["held"] = held.get(group["cause"])
            filters = {"cause": group["cause"], "queue": queue}
            group["url"] = self.url(**filters)
            group["buttons"] = self.buttons(request, self.actions_list, all=1, **filters)
        more = len(groups) > skip + causes.PAGE_SIZE
        return self.render(
            request,
            "causes",
            _("Dead letters"),
            live=True,
            causes=shown,
            cause_count=len(groups),
            letter_count=sum(group["count"] for group in groups),
            trials=recent,
            trial_count=trials.newest_first().count(),
            why_none=partial(no_matches.about_letters, form.chosen),
            for_all=self.buttons(request, self.actions_list, all=1, queue=queue),
            next_url=more and self.url(queue=queue, skip=skip + causes.PAGE_SIZE),
            first_url=skip and self.url(queue=queue),
            **self._common_context(request, form),
        )

    def _trials_page(self, request: HttpRequest, form: Filters) -> HttpResponse:
        page = Paginator(trials.newest_first(), PAGE_SIZE).get_page(request.GET.get("page"))
        trials.add_reasons(page, self.reveals(request))
        return self.render(
            request,
            "trials",
            _("Trial replays"),
            live=True,
            trials=page,
            next_url=page.has_next() and self.url(show="trials", page=page.number + 1),
            first_url=page.has_previous() and self.url(show="trials"),
            **self._common_context(request, form),
        )

    def _letters_page(self, request: HttpRequest, form: Filters) -> HttpResponse:
        chosen, filters = form.chosen, form.column_filters()
        reveal, is_open = self.reveals(request), chosen["show"] == "open"
        shown = Q(closed_at=None) if is_open else Q(resolution=chosen["show"])
        rows = form.apply(DeadLetter.objects.filter(shown))
        search = (
            Search(chosen["q"], reveal, "job__", chosen.get("scope")) if "q" in chosen else None
        )
        page = find_page(rows, search, _indexed_queries(chosen), chosen)
        letters = page.load(letters_for_lists(DeadLetter.objects.all()))
        add_summaries(letters, reveal)
        trials.mark_held(letters)
        first_in_line = Job.objects.filter(pk__in=[row.job_id for row in letters], behind=False)
        holders = set(first_in_line.values_list("pk", flat=True))
        for letter in letters:
            letter.holds_line = is_open and letter.job_id in holders
            letter.buttons = self.buttons(request, self.actions_row, letter)
        offered = self.actions_list if is_open else ()
        offer_all = letters and not search and not form.errors
        return self.render(
            request,
            "letters",
            _("Dead letters"),
            filters=filters,
            letters=letters,
            why_none=partial(no_matches.about_letters, chosen),
            for_ticked=self.buttons(request, offered),
            for_all=self.buttons(request, offered, all=1, **filters) if offer_all else (),
            **page.context(self.url, form),
            **self._common_context(request, form),
        )

    def missing_text(self, pk: int | str) -> str:
        # People know a dead letter by its job's id, and would take this id for a job's.
        return _("That dead letter is not stored. It may have been pruned.")

    def detail_page(self, request: HttpRequest, row: DeadLetter) -> HttpResponse:
        context = job_context(request, job := get_job(row), self.reveals(request))
        context.update(holds_up=row.closed_at is None and holds_up(job))
        trials.mark_held([row])
        context.update(cause_url=self.url(cause=row.cause))
        for button in self.buttons(request, ["leasejobs_replay_from_step"], row):
            context.update(replay_from_url=f"{button.url}{'&' if '?' in button.url else '?'}step=")
        title = _("Dead letter of job #%(id)s") % {"id": row.job_id}
        return self.render(request, "letter", title, row, letter=row, **context)
