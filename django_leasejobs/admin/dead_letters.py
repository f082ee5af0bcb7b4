"""Dead letters: by cause, as a list, and one at a time."""

from typing import Any

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from django_leasejobs.db.time_limits import TooSlow
from django_leasejobs.models import DeadLetter, Trial

from . import causes, selection
from .dead_letter_operations import COLUMNS, Replaying, job_of
from .forms import LetterFilters
from .job_details import story
from .pagination import Shortcut, find
from .search import Search

_MOST_TRIALS = 5


def _shortcut(chosen: dict[str, Any]) -> Shortcut | None:
    ids = DeadLetter.objects.values_list("pk", flat=True)
    order = _("The latest come first.")
    if chosen["show"] == "discarded":
        discarded = ids.filter(resolution="discarded").order_by("-closed_at")
        return Shortcut([discarded], order, precise=not chosen.keys() & COLUMNS)
    if chosen["show"] == "replayed":
        return None
    ids = ids.filter(closed_at=None, **{k: chosen[k] for k in ("cause", "queue") if k in chosen})
    if "cause" in chosen:
        return Shortcut([ids.order_by("-died_at")], order, precise="name" not in chosen)
    return Shortcut([ids.order_by("cause")], precise="name" not in chosen)


class DeadLetterAdmin(Replaying):
    def list_page(self, request: HttpRequest) -> HttpResponse:
        form = LetterFilters(request.GET)
        chosen = form.chosen()
        if chosen.keys() <= {"queue", "skip"}:
            try:
                return self._causes(request, form, chosen)
            except TooSlow:
                text = _("There are too many dead letters to group in time, so they are listed.")
                self.message_user(request, text, "warning")
        return self._letters(request, form, {"show": "open"} | chosen)

    def _shared(self, request: HttpRequest, chosen: dict[str, Any]) -> dict[str, Any]:
        rest = selection.without_position(chosen)
        views: list[tuple[object, str, bool]] = [
            (_("by cause"), self.url(queue=chosen.get("queue")), "show" not in chosen)
        ]
        for value, label in (("open", _("open")), *DeadLetter.Resolution.choices):
            views.append((label, self.url(**rest | {"show": value}), value == chosen.get("show")))
        shared = {"chosen": chosen, "views": views, "reveal": self.reveals(request)}
        return shared | selection.suggestions()

    def _causes(self, request: HttpRequest, form: Any, chosen: dict[str, Any]) -> HttpResponse:
        queue, skip = chosen.get("queue"), chosen.get("skip", 0)
        groups = causes.causes(queue)
        shown = groups[skip : skip + causes.PAGE]
        causes.add_samples(shown, queue, self.reveals(request))
        for group in shown:
            filters = {"cause": group["cause"], "queue": queue}
            group["url"] = self.url(**filters)
            group["buttons"] = self.buttons(request, self.actions_list, all=1, **filters)
        more = len(groups) > skip + causes.PAGE
        trials = Trial.objects.defer("error").order_by("-pk")[:_MOST_TRIALS]
        return self.page(
            request,
            "causes",
            _("Dead letters"),
            form=form,
            live=True,
            causes=shown,
            cause_count=len(groups),
            letter_count=sum(group["count"] for group in groups),
            trials=trials,
            for_all=self.buttons(request, self.actions_list, all=1, queue=queue),
            next_url=more and self.url(queue=queue, skip=skip + causes.PAGE),
            first_url=skip and self.url(queue=queue),
            **self._shared(request, chosen),
        )

    def _letters(self, request: HttpRequest, form: Any, chosen: dict[str, Any]) -> HttpResponse:
        reveal, is_open = self.reveals(request), chosen["show"] == "open"
        filters = {key: chosen[key] for key in COLUMNS if key in chosen}
        shown = Q(closed_at=None) if is_open else Q(resolution=chosen["show"])
        search = Search(chosen["q"], reveal, "job__") if "q" in chosen else None
        page = find(DeadLetter.objects.filter(shown, **filters), search, _shortcut(chosen), chosen)
        letters = page.load(causes.for_lists(DeadLetter.objects.all()))
        for letter in letters:
            causes.describe(letter, reveal)
            letter.buttons = self.buttons(request, self.actions_row, letter)
        offered = self.actions_list if is_open else ()
        whole = letters and not search and not form.errors
        return self.page(
            request,
            "letters",
            _("Dead letters"),
            form=form,
            filters=filters,
            letters=letters,
            for_ticked=self.buttons(request, offered),
            for_all=self.buttons(request, offered, all=1, **filters) if whole else (),
            **selection.paging(self, page, chosen),
            **self._shared(request, chosen),
        )

    def detail_page(self, request: HttpRequest, row: DeadLetter) -> HttpResponse:
        known = story(request, job_of(row), self.reveals(request))
        return self.page(
            request,
            "letter",
            _("Dead letter of job #%(id)s") % {"id": row.job_id},
            row,
            letter=row,
            error=known["call"].scrub(row.error),
            cause_url=self.url(cause=row.cause),
            **known,
        )
