"""The operations on dead letters: replay, edit and replay, try a few, and discard."""

from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from django_leasejobs import actions
from django_leasejobs.core import registry
from django_leasejobs.db import from_epoch
from django_leasejobs.deadletters.actions import trial_replay
from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.values.durations import describe
from django_leasejobs.values.text import one_line

from .filters import LetterFilters
from .forms import ArgumentsForm, DiscardForm, ReplayForm, TrialForm, as_json
from .job_details import job_call
from .masking import Call
from .operations import Confirm, Confirmation, GetRows, operation
from .read_only_admin import GoBack, ReadOnlyAdmin
from .selection import Selection, read_selection

_REPLAY, _DISCARD = gettext_lazy("Replay"), gettext_lazy("Discard")
_EDIT = gettext_lazy("Edit and replay")


def _is_open(letter: DeadLetter) -> bool:
    return letter.closed_at is None


def get_job(letter: DeadLetter) -> Job:
    if (job := Job.objects.filter(pk=letter.job_id).first()) is None:
        raise GoBack(_("The job of that dead letter has been deleted."))
    return job


class DeadLetterOperations(ReadOnlyAdmin):
    actions_list = (
        "leasejobs_replay_letters",
        "leasejobs_try_letters",
        "leasejobs_discard_letters",
    )
    actions_row = actions_detail = (
        "leasejobs_replay_letter",
        "leasejobs_edit_letter",
        "leasejobs_discard_letter",
    )

    @operation("replay", _REPLAY, "replay_deadletter", when=_is_open)
    def leasejobs_replay_letter(self, request: HttpRequest, letter: DeadLetter) -> Confirmation:
        return self._one(request, letter, _confirm_replay)

    @operation("discard", _DISCARD, "discard_deadletter", when=_is_open, danger=True)
    def leasejobs_discard_letter(self, request: HttpRequest, letter: DeadLetter) -> Confirmation:
        return self._one(request, letter, _confirm_discard)

    @operation("replay/", _REPLAY, "replay_deadletter")
    def leasejobs_replay_letters(self, request: HttpRequest) -> Confirmation:
        return self._many(request, _confirm_replay, form=ReplayForm)

    @operation("trial/", gettext_lazy("Try a few"), "replay_deadletter")
    def leasejobs_try_letters(self, request: HttpRequest) -> Confirmation:
        return self._many(request, _confirm_trial, form=TrialForm, success_url=self.url())

    @operation("discard/", _DISCARD, "discard_deadletter", danger=True)
    def leasejobs_discard_letters(self, request: HttpRequest) -> Confirmation:
        return self._many(request, _confirm_discard, form=DiscardForm)

    @operation("edit", _EDIT, "edit_deadletter", "replay_deadletter", when=_is_open)
    def leasejobs_edit_letter(self, request: HttpRequest, letter: DeadLetter) -> Confirmation:
        job = get_job(letter)

        def act(data: dict[str, Any]) -> str | None:
            if not actions.replay(letter, data["args"], data["kwargs"]):
                return None
            changed = one_line(", ".join(_changed_names(job, data["args"], data["kwargs"])))
            text = _("Replayed job #%(id)s. Arguments changed: %(names)s.")
            return text % {"id": job.pk, "names": changed or _("none")}

        handler = registry.find_quietly(job.name)
        text = _("This process does not know %(name)s, so it cannot check the arguments.")
        unknown = text % {"name": job.name}
        signature = f"{job.name}{handler.parameters.signature}" if handler else unknown
        return Confirmation(
            _("Edit the arguments of job #%(id)s") % {"id": job.pk},
            _("The job runs again with these arguments. Its history keeps the former ones."),
            _("Save and replay"),
            act,
            form=ArgumentsForm,
            initial={"args": as_json(job.args), "kwargs": as_json(job.kwargs)},
            facts=[(_("Handler"), signature), (_("Error"), letter.error)],
        )

    def _one(self, request: HttpRequest, letter: DeadLetter, confirm: Confirm) -> Confirmation:
        job = get_job(letter)
        call = job_call(job, self.reveals(request))
        facts = [
            (_("Job"), str(job)),
            (_("Arguments"), call.preview),
            (_("Error"), call.scrub(letter.error)),
        ]
        return confirm(lambda data: letter, _("job #%(id)s") % {"id": job.pk}, facts=facts)

    def _many(self, request: HttpRequest, confirm: Confirm, **rest: Any) -> Confirmation:
        form = LetterFilters(request.GET)
        selection = read_selection(request, DeadLetter.objects.all(), form)
        still_open, which = selection.rows.filter(closed_at=None), selection.description
        if "cause" in form.chosen:
            latest = still_open.order_by("-died_at").values_list("name", "exception").first()
            which = ", ".join((*(latest or ()), which))
        back_to = {} if "all" in request.GET else {"show": "open", **form.column_filters()}
        return confirm(
            lambda data: _apply_limit(selection.confirmed_rows(data), data),
            which,
            subject=_("Dead letters (%(which)s)") % {"which": which},
            back_url=self.url(**back_to),
            initial=selection.hidden_values(),
            facts=Selection(still_open, which).facts,
            **rest,
        )


def _apply_limit(letters: QuerySet[DeadLetter], data: dict[str, Any]) -> QuerySet[DeadLetter]:
    """The first N that were open when the page was shown. Sending it twice takes no more."""
    if not (limit := data.get("limit")):
        return letters
    was_open = Q(closed_at=None)
    if data.get("seen_at"):
        was_open |= Q(closed_at__gte=from_epoch(data["seen_at"]))
    ids = letters.filter(was_open).order_by("pk").values_list("pk", flat=True)
    last = next(iter(ids[limit - 1 : limit]), None)
    return letters if last is None else letters.filter(pk__lte=last)


def _changed_names(job: Job, args: list[Any], kwargs: dict[str, Any]) -> list[str]:
    def by_name(args: Any, kwargs: Any) -> dict[str, str]:
        call = Call(job.name, args, kwargs, reveal=True)
        return {name: repr(value) for name, value in call.named if call.known}

    old, new = by_name(job.args, job.kwargs), by_name(args, kwargs)
    return [name for name in old | new if old.get(name) != new.get(name)]


def _confirm_replay(letters: GetRows, which: str, **rest: Any) -> Confirmation:
    def act(data: dict[str, Any]) -> str | None:
        spread = data.get("spread") or 0
        if not (count := actions.replay(letters(data), spread=spread)):
            return None
        text = ngettext(
            "Replayed %(n)s dead letter (%(which)s).",
            "Replayed %(n)s dead letters (%(which)s).",
            count,
        ) % {"n": f"{count:,}", "which": which}
        spaced = _("They are spread over %(time)s.") % {"time": describe(spread)}
        return f"{text} {spaced}" if spread else text

    text = _("A replayed job runs again with all its attempts, and keeps its id and its history.")
    return Confirmation(_("Replay?"), text, _("Replay"), act, **rest)


def _confirm_trial(letters: GetRows, which: str, **rest: Any) -> Confirmation:
    def act(data: dict[str, Any]) -> str | None:
        if (trial := trial_replay(letters(data), data["sample"])) is None:
            return None
        text = _("Began trial #%(id)s with %(few)s of %(n)s dead letters (%(which)s).")
        few = len(trial.sample_job_ids)
        return text % {"id": trial.pk, "few": few, "n": f"{trial.total:,}", "which": which}

    text = _(
        "A few are replayed now, at least one of each cause. Once all of those are done, workers "
        "replay the rest. If one dies again, the rest stay here."
    )
    return Confirmation(_("Try a few first?"), text, _("Begin the trial"), act, **rest)


def _confirm_discard(letters: GetRows, which: str, **rest: Any) -> Confirmation:
    def act(data: dict[str, Any]) -> str | None:
        count = actions.discard(letters(data))
        text = ngettext(
            "Discarded %(n)s dead letter (%(which)s).",
            "Discarded %(n)s dead letters (%(which)s).",
            count,
        )
        return text % {"n": f"{count:,}", "which": which} if count else None

    text = _("A discarded job never runs again, and its key is freed. This cannot be undone.")
    return Confirmation(_("Discard?"), text, _("Discard"), act, **rest)
