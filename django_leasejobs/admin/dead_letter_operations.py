"""The operations on dead letters: replay, edit and replay, try a few, and discard."""

from dataclasses import replace
from functools import partial
from typing import Any

from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from django_leasejobs import actions
from django_leasejobs.core import registry
from django_leasejobs.db import database
from django_leasejobs.deadletters.actions import trial_replay
from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.models.batches import TrialLetter
from django_leasejobs.monitoring.lines import holds_up
from django_leasejobs.values.durations import exactly
from django_leasejobs.values.text import one_line

from . import consequences, place
from .calls import Call
from .filters import LetterFilters
from .forms import (
    ArgumentsAndProgressForm,
    ArgumentsForm,
    DiscardForm,
    ReplayForm,
    TrialForm,
    as_json,
)
from .job_details import job_facts, progress_facts, scope_facts
from .operations import Confirm, Confirmation, operation
from .read_only_admin import GoBack, ReadOnlyAdmin
from .selection import Selection, read_selection
from .workflow_operations import confirm_replay_from, may_replay_from_step

_REPLAY, _DISCARD = gettext_lazy("Replay"), gettext_lazy("Discard")
_EDIT, _REPLAY_FROM = gettext_lazy("Edit and replay"), gettext_lazy("Replay from a step")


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
    actions_row = ("leasejobs_replay_letter", "leasejobs_edit_letter", "leasejobs_discard_letter")
    actions_detail = (
        "leasejobs_replay_letter",
        "leasejobs_replay_from_step",
        "leasejobs_edit_letter",
        "leasejobs_discard_letter",
    )

    @operation("replay", _REPLAY, "replay_deadletter", when=_is_open)
    def leasejobs_replay_letter(self, request: HttpRequest, letter: DeadLetter) -> Confirmation:
        return self._one(request, letter, _confirm_replay)

    @operation(
        "rewind", _REPLAY_FROM, "replay_step", "replay_deadletter", when=may_replay_from_step
    )
    def leasejobs_replay_from_step(self, request: HttpRequest, letter: DeadLetter) -> Confirmation:
        return confirm_replay_from(request, letter, get_job(letter), self.reveals(request))

    @operation("discard", _DISCARD, "discard_deadletter", when=_is_open, danger=True)
    def leasejobs_discard_letter(self, request: HttpRequest, letter: DeadLetter) -> Confirmation:
        page = self._one(request, letter, _confirm_discard)
        page.warning = partial(consequences.of_dropping, Job.objects.filter(pk=letter.job_id))
        return page

    @operation("replay/", _REPLAY, "replay_deadletter")
    def leasejobs_replay_letters(self, request: HttpRequest) -> Confirmation:
        return self._many(request, _confirm_replay, form=ReplayForm)

    @operation("trial/", gettext_lazy("Try a few"), "replay_deadletter")
    def leasejobs_try_letters(self, request: HttpRequest) -> Confirmation:
        success_url = self.back_url(request, self.url())
        return self._many(request, _confirm_trial, form=TrialForm, success_url=success_url)

    @operation("discard/", _DISCARD, "discard_deadletter", danger=True)
    def leasejobs_discard_letters(self, request: HttpRequest) -> Confirmation:
        letters, filters = DeadLetter.objects.open(), LetterFilters(request.GET)
        warning = partial(consequences.of_dropping_chosen, request, letters, filters, "job_id")
        return self._many(request, _confirm_discard, form=DiscardForm, warning=warning)

    @operation("edit", _EDIT, "edit_deadletter", "replay_deadletter", when=_is_open)
    def leasejobs_edit_letter(self, request: HttpRequest, letter: DeadLetter) -> Confirmation:
        job = get_job(letter)
        progress = progress_facts(job)

        def act(data: dict[str, Any]) -> str | None:
            keep = data.get("keep_progress", False)
            if not actions.replay(letter, data["args"], data["kwargs"], keep_progress=keep):
                return None
            changed = one_line(", ".join(_changed_names(job, data["args"], data["kwargs"])))
            text = _("Replayed job #%(id)s. Arguments changed: %(names)s.")
            return text % {"id": job.pk, "names": changed or _("none")}

        handler = registry.find_quietly(job.name)
        text = _(
            "This process does not know %(name)s, so it cannot check the arguments, and the job's "
            "key stays as it is."
        )
        unknown = text % {"name": job.name}
        signature = f"{job.name}{handler.parameters.signature}" if handler else unknown
        return Confirmation(
            _("Edit the arguments of job #%(id)s") % {"id": job.pk},
            _(
                "The job runs again from the start with these arguments, and takes their key. Its "
                "history keeps the former arguments."
            ),
            _("Save and replay"),
            act,
            success_url=self.url(letter.pk, back=place.of_the_list(request)),
            form=ArgumentsAndProgressForm if progress else ArgumentsForm,
            initial={"args": as_json(job.args), "kwargs": as_json(job.kwargs)},
            facts=[
                (_("Handler"), signature),
                *scope_facts(job),
                (_("Error"), letter.error),
                *progress,
            ],
        )

    def _one(self, request: HttpRequest, letter: DeadLetter, confirm: Confirm) -> Confirmation:
        job = get_job(letter)
        facts = [*job_facts(job, self.reveals(request)), (_("Error"), letter.error)]
        if line := holds_up(job):
            facts.append((_("Line"), line))
        return confirm(Selection([letter.pk], _("job #%(id)s") % {"id": job.pk}), facts=facts)

    def _many(self, request: HttpRequest, confirm: Confirm, **rest: Any) -> Confirmation:
        form = LetterFilters(request.GET)
        selection = read_selection(request, DeadLetter.objects.open(), form, "job_id")
        if "cause" in form.chosen and selection.job_ids:
            selection = replace(selection, description=form.cause_in_words)
        back_to = {} if "all" in request.GET else {"show": "open", **form.column_filters()}
        return confirm(
            selection,
            subject=lambda: _("Dead letters (%(which)s)") % {"which": selection.which()},
            changed=selection.changed,
            back_url=self.url(**back_to),
            facts=selection.facts,
            **rest,
        )


def _changed_names(job: Job, args: list[Any], kwargs: dict[str, Any]) -> list[str]:
    def by_name(args: Any, kwargs: Any) -> dict[str, str]:
        call = Call(job.name, args, kwargs, reveal=True)
        return {name: repr(value) for name, value in call.named if call.known}

    old, new = by_name(job.args, job.kwargs), by_name(args, kwargs)
    return [name for name in old | new if old.get(name) != new.get(name)]


def _confirm_replay(selection: Selection, **rest: Any) -> Confirmation:
    def act(data: dict[str, Any]) -> str | None:
        letters, spread = selection.first(data.get("limit")), data.get("spread") or 0
        count = actions.replay(letters, spread=spread)
        text = ngettext(
            "Replayed %(n)s dead letter (%(which)s).",
            "Replayed %(n)s dead letters (%(which)s).",
            count,
        )
        if spread:
            text += " " + _("They are spread over %(time)s.") % {"time": exactly(spread)}
        return letters.report(text, count)

    text = _("A replayed job runs again with all its attempts, and keeps its id and its history.")
    text += " " + _("A workflow resumes at the step that failed.")
    return Confirmation(_("Replay?"), text, _("Replay"), act, **rest)


def _confirm_trial(selection: Selection, **rest: Any) -> Confirmation:
    def act(data: dict[str, Any]) -> str | None:
        # One transaction, so that no worker releases the trial's letters before they are read.
        with database().transaction():
            if (trial := trial_replay(selection, data["sample"])) is None:
                return None
            held = TrialLetter.objects.filter(trial=trial).values_list("letter_id", flat=True)
            selection.note_changed(list(held))
        text = _("Began trial #%(id)s with %(few)s of %(n)s dead letters (%(which)s).")
        return selection.report(text, trial.total, id=trial.pk, few=len(trial.sample_job_ids))

    text = _(
        "A few are replayed now, at least one of each cause. Once all of those are done, workers "
        "replay the rest. If one dies again, the rest stay here."
    )
    rest["if_nothing"] = _("No trial began: each of those letters is closed, or in another trial.")
    return Confirmation(_("Try a few first?"), text, _("Begin the trial"), act, **rest)


def _confirm_discard(selection: Selection, **rest: Any) -> Confirmation:
    def act(data: dict[str, Any]) -> str | None:
        letters = selection.first(data.get("limit"))
        count = actions.discard(letters)
        text = ngettext(
            "Discarded %(n)s dead letter (%(which)s).",
            "Discarded %(n)s dead letters (%(which)s).",
            count,
        )
        return letters.report(text, count)

    text = _("A discarded job never runs again, and its key is freed. This cannot be undone.")
    return Confirmation(_("Discard?"), text, _("Discard"), act, **rest)
