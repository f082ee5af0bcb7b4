"""The confirmations of "Send the event", "End the sleep" and "Replay from a step"."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from django_leasejobs import actions
from django_leasejobs.models import DeadLetter, Job, Step, Wait
from django_leasejobs.monitoring.why_workflow import awaited_events, with_weekday
from django_leasejobs.values.scopes import scoped
from django_leasejobs.values.typed_text import read_word

from .confirmation_token import Token
from .job_details import job_facts
from .operations import Confirmation
from .read_only_admin import GoBack

_MAX_CHOICES = 200
_MAX_WAITERS = 1000
_REPLAYABLE_KINDS = ("step", "sleep", "event", "gather")


def _current_sleeps(job: Any) -> QuerySet[Step]:
    return Step.objects.filter(job=job, kind="sleep", state="waiting")


def add_waits(jobs: Iterable[Any]) -> None:
    """Set `waits_on` on each job: the kinds of its records that wait. A list needs one query."""
    suspended = {}
    for job in jobs:
        job.waits_on = set()
        if job.state in {"scheduled", "waiting"} and job.workflow not in {None, "undoing"}:
            suspended[job.pk] = job
    waiting = Step.objects.filter(
        job_id__in=suspended, kind__in=("sleep", "event"), state="waiting"
    )
    for job_id, kind in waiting.values_list("job_id", "kind").distinct():
        suspended[job_id].waits_on.add(kind)


def _waits_on(job: Any, kind: str) -> bool:
    if not hasattr(job, "waits_on"):
        add_waits([job])
    return kind in job.waits_on


def sleeps(job: Job) -> bool:
    return _waits_on(job, "sleep")


def may_run_now(job: Job) -> bool:
    return job.state == "scheduled" and not sleeps(job)


def refuse_sleeper(job: Job) -> None:
    """Running it now would end its sleep, which needs a permission of its own."""
    if sleeps(job):
        text = _("Job #%(id)s is a workflow that sleeps. Use “End the sleep” on its page.")
        raise GoBack(text % {"id": job.pk})


def without_sleepers(jobs: QuerySet[Job]) -> QuerySet[Job]:
    return jobs.filter(~Exists(_current_sleeps(OuterRef("pk"))) | Q(workflow="undoing"))


def waits_for_event(job: Job) -> bool:
    return job.state == "waiting" and _waits_on(job, "event")


def may_replay_from_step(letter: DeadLetter) -> bool:
    jobs = Job.objects.filter(pk=letter.job_id, workflow__isnull=False).exclude(workflow="undoing")
    return letter.closed_at is None and jobs.exists()


class EventForm(forms.Form):
    event = forms.ChoiceField(
        label=gettext_lazy("Event"),
        error_messages={"invalid_choice": gettext_lazy("The job no longer waits for that event.")},
    )
    value = forms.CharField(
        required=False,
        label=gettext_lazy("Data"),
        widget=forms.Textarea({"rows": 4, "spellcheck": "false", "class": "lj-code"}),
        help_text=gettext_lazy(
            'What wait_for returns: JSON, such as {"by": "ann"}, or a text. Empty means None.'
        ),
    )

    def clean_value(self) -> object:
        try:
            return read_word(text, Any) if (text := self.cleaned_data["value"]) else None
        except ValueError as error:
            raise ValidationError(f"This {error}") from None


class StepForm(forms.Form):
    step = forms.ChoiceField(
        label=gettext_lazy("Go back to"),
        error_messages={"invalid_choice": gettext_lazy("The job no longer has that step.")},
    )


def _with_choices(form: type[forms.Form], name: str, choices: list[tuple[str, str]]) -> Any:
    def build(*args: Any, **kwargs: Any) -> forms.Form:
        built = form(*args, **kwargs)
        built.fields[name].choices = choices  # type: ignore[attr-defined]
        return built

    return build


def confirm_event(job: Job, reveal: bool) -> Confirmation:
    # The form names events by the ids of their steps, since a name may hold a secret argument.
    events = {str(pk): awaited for pk, awaited in awaited_events(job).items()}
    if not events or not waits_for_event(job):
        raise GoBack(_("Job #%(id)s waits for no event, so nothing was sent.") % {"id": job.pk})

    def act(data: dict[str, Any]) -> str | None:
        name, scope = events[data["event"]]
        if not actions.send_event(name, data["value"], scope=scope):
            return None
        return _("Sent the event %(event)s.") % {"event": name}

    facts = job_facts(job, reveal)
    for name, scope in events.values():
        waits = Wait.objects.filter(event__stored=scoped(scope, name), arrived=False)
        if others := waits.exclude(job=job)[: _MAX_WAITERS + 1].count():
            count = f"{_MAX_WAITERS:,}+" if others > _MAX_WAITERS else f"{others:,}"
            text = _("%(count)s, for %(event)s") % {"count": count, "event": name}
            facts.append((_("Other jobs that wait"), text))
    return Confirmation(
        _("Send the event?"),
        _(
            "Every job that waits for this event gets it, now or later. The first send wins, so "
            "one that your application makes afterwards is ignored. This cannot be undone."
        ),
        _("Send the event"),
        act,
        form=_with_choices(EventForm, "event", [(pk, a.event) for pk, a in events.items()]),
        facts=facts,
        if_nothing=_("Nothing was sent: that event had come already, so your data is ignored."),
    )


def confirm_end_sleep(request: HttpRequest, job: Job, reveal: bool) -> Confirmation:
    if not sleeps(job):
        raise GoBack(_("Job #%(id)s does not sleep, so nothing was changed.") % {"id": job.pk})
    current = list(
        _current_sleeps(job).order_by("position").values_list("pk", "until")[:_MAX_CHOICES]
    )
    described = [[pk, str(until)] for pk, until in current]
    shown = Token.of(request).remember(lambda: described)

    def act(data: dict[str, Any]) -> str | None:
        # The job may have woken since the page was shown, and begun another sleep.
        if shown != described or not actions.end_sleep(job):
            return None
        return _("Ended the sleep of job #%(id)s.") % {"id": job.pk}

    ends = [(_("Sleeps until"), with_weekday(until)) for _pk, until in current if until]
    text = _("The workflow goes on as if the time were up. Limits and paused queues still hold.")
    facts = [*job_facts(job, reveal), *ends]
    return Confirmation(_("End the sleep?"), text, _("End the sleep"), act, facts=facts)


def confirm_replay_from(
    request: HttpRequest, letter: DeadLetter, job: Job, reveal: bool
) -> Confirmation:
    if not may_replay_from_step(letter):
        text = _("Job #%(id)s cannot be replayed from a step, so nothing was changed.")
        raise GoBack(text % {"id": job.pk})
    records = job.steps.filter(kind__in=_REPLAYABLE_KINDS).exclude(state="rewound")
    records = records.only("job_id", "kind", "name", "key", "number", "state", "position")
    wanted = request.GET.get("step", "")
    chosen = records.filter(pk=wanted) if wanted.isdecimal() and len(wanted) < 19 else []
    offered = {*records.order_by("-position")[:_MAX_CHOICES], *chosen}
    steps = {str(step.pk): step for step in sorted(offered, key=lambda step: step.position)}

    def act(data: dict[str, Any]) -> str | None:
        label = steps[data["step"]].label
        if not actions.replay(letter, from_step=label):
            return None
        return _("Replayed job #%(id)s from the step %(step)s.") % {"id": job.pk, "step": label}

    choices = [(pk, f"{step.label} ({step.get_state_display()})") for pk, step in steps.items()]
    return Confirmation(
        _("Replay from a step?"),
        _(
            "The chosen step and every later one run again, and what they did before is not "
            "undone. Earlier steps keep their results."
        ),
        _("Replay"),
        act,
        form=_with_choices(StepForm, "step", choices),
        initial={"step": wanted if wanted in steps else next(reversed(steps), "")},
        facts=[*job_facts(job, reveal), (_("Error"), letter.error)],
    )
