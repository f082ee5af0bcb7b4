"""The query parameters of the lists. A list ignores any parameter that its form lacks."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, partial
from itertools import starmap
from typing import Any

from django import forms
from django.db.models import Q, QuerySet
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from django_leasejobs.core import middleware, registry
from django_leasejobs.db.time_limits import TooSlow, within
from django_leasejobs.models import DeadLetter, Queue, State, Total
from django_leasejobs.monitoring import queue_names
from django_leasejobs.monitoring.health_checks import MAX_LETTERS
from django_leasejobs.store import reports
from django_leasejobs.values.typed_names import queue_meant

from .lines import in_lines_of

_CLOSED_CAUSE_TIMEOUT = 0.5

id_field = partial(forms.IntegerField, required=False, min_value=0, max_value=2**63 - 1)
_text_field = partial(forms.CharField, required=False, max_length=1000)
_choice_field = partial(forms.ChoiceField, required=False)
LETTER_STATES = [("open", _("open")), *DeadLetter.Resolution.choices]


class Filters(forms.Form):
    # The parameters that filter on a column, and the column of each.
    columns: dict[str, str] = {}
    # The parameters that a job can stop matching while a confirmation is open.
    changing: tuple[str, ...] = ()

    q = _text_field(label=_("Search"))
    queue = _text_field(label=_("Queue"))
    name = _text_field(label=_("Handler"))
    scope = _text_field(label=_("Scope"))
    before = id_field()
    skip = id_field()
    further = id_field()

    def __init__(self, data: Mapping[str, Any]) -> None:
        # Django's own lists write `state__exact`.
        given = {name.removesuffix("__exact"): data[name] for name in data}
        if "state" in given:
            given["state"] = given["state"].strip().lower()
        super().__init__(given)
        self.is_valid()
        # The parameters that are given and valid. The page shows the errors of the others.
        self.chosen = {k: v for k, v in self.cleaned_data.items() if v not in ("", None)}
        if (queue := self.chosen.get("queue")) and queue not in queue_names.declared():
            self.chosen["queue"] = queue_meant(queue, known_queues())

    @property
    def offers_scope(self) -> bool:
        return "scope" in self.chosen or any(entry.scope for entry in middleware.installed())

    def column_filters(self) -> dict[str, Any]:
        return {key: self.chosen[key] for key in self.columns if key in self.chosen}

    def apply(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        return rows.filter(*starmap(self.condition, self.column_filters().items()))

    def condition(self, key: str, value: Any) -> Q:
        if key == "name" and value not in suggestions()["handler_names"]:
            # It may lack its module, or be in another case.
            return Q(name__iexact=value) | Q(name__iendswith=f".{value}")
        return Q(**{self.columns[key]: value})

    def in_words(self) -> str:
        """The filters, for a confirmation and the log."""
        filters = self.column_filters()
        return ", ".join(f"{self[key].label}: {self.value_in_words(key)}" for key in filters)

    def value_in_words(self, key: str) -> object:
        return self.chosen[key]

    def without_position(self) -> dict[str, Any]:
        return {k: v for k, v in self.chosen.items() if k not in ("before", "skip", "further")}


class JobFilters(Filters):
    columns = {"state": "state", "queue": "queue", "name": "name"}
    columns |= {"batch": "batch_id", "worker": "leased_by", "scope": "scope"}
    columns |= {"line": "line", "schedule": "meta__schedule"}
    changing = ("state", "worker")

    state = _choice_field(choices=State.choices, label=_("State"))
    batch = id_field(label=_("Batch"))
    worker = _text_field(label=_("Worker"))
    schedule = _text_field(label=_("Schedule"))
    # A job's id stands for its line, since the line's own value may be a secret.
    line = id_field(label=_("In the line of job"))

    def condition(self, key: str, value: Any) -> Q:
        return in_lines_of(Q(pk=value)) if key == "line" else super().condition(key, value)


class LetterFilters(Filters):
    columns = {"cause": "cause", "queue": "queue", "name": "name", "batch": "job__batch_id"}
    columns |= {"scope": "job__scope"}

    cause = _text_field(label=_("Cause"))
    batch = id_field(label=_("Batch"))
    show = _choice_field(choices=[*LETTER_STATES, ("trials", _("trial replays"))], label=_("Show"))

    @cached_property
    def cause_in_words(self) -> str:
        return describe_cause(self.chosen["cause"])

    def value_in_words(self, key: str) -> object:
        return self.cause_in_words if key == "cause" else super().value_in_words(key)


class BatchFilters(Filters):
    show = _choice_field(choices=[("open", _("unsettled"))], label=_("Show"))


def describe_cause(cause: str) -> str:
    """A cause is stored as a hash. This names its exception, its handler and its frame."""
    letters = DeadLetter.objects.filter(cause=cause).values_list("exception", "name", "frame")
    found = letters.filter(closed_at=None).order_by("-died_at").first()
    if found is None:  # No index has the causes of closed letters.
        with suppress(TooSlow), within(_CLOSED_CAUSE_TIMEOUT):
            found = letters.order_by("-pk").first()
    if found is None:
        return gettext("one that no open dead letter has (%(id).20s)") % {"id": cause}
    exception, name, frame = found
    text = gettext("%(error)s from %(name)s") % {"error": exception, "name": name}
    return text + (gettext(", raised in %(frame)s") % {"frame": frame} if frame else "")


def known_queues() -> set[str]:
    paused = Queue.objects.values_list("name", flat=True)
    return {*queue_names.in_use(), *paused, *reports.open_letters(MAX_LETTERS)}


def suggestions() -> dict[str, list[str]]:
    """The queue and handler names that text fields offer. The user may type any other name."""
    ran = Total.objects.filter(span="ever", measure="run_count").values_list("queue", "name")
    pairs = {*ran[:1000], *((h.options.queue, h.name) for h in registry.handlers())}
    return {
        "queue_names": sorted({queue for queue, name in pairs}),
        "handler_names": sorted({name for queue, name in pairs}),
    }
