"""The query parameters of the lists. A list ignores any parameter that its form lacks."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from django_leasejobs.core import middleware, registry
from django_leasejobs.models import DeadLetter, State, Total

id_field = partial(forms.IntegerField, required=False, min_value=0, max_value=2**63 - 1)
_text_field = partial(forms.CharField, required=False, max_length=1000)
_choice_field = partial(forms.ChoiceField, required=False)
LETTER_STATES = [("open", _("open")), *DeadLetter.Resolution.choices]


class Filters(forms.Form):
    # The parameters that filter on a column, and the column of each.
    columns: dict[str, str] = {}
    # Those of them that a job can stop matching while a confirmation is open.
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
        super().__init__(given | {n: given[n].strip().lower() for n in given.keys() & {"state"}})
        self.is_valid()
        # The parameters that are given and valid. The page shows the errors of the others.
        self.chosen = {k: v for k, v in self.cleaned_data.items() if v not in ("", None)}

    @property
    def offers_scope(self) -> bool:
        return "scope" in self.chosen or any(entry.scope for entry in middleware.installed())

    def column_filters(self) -> dict[str, Any]:
        return {key: self.chosen[key] for key in self.columns if key in self.chosen}

    def apply(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        return rows.filter(**{self.columns[k]: v for k, v in self.column_filters().items()})

    def without_position(self) -> dict[str, Any]:
        return {k: v for k, v in self.chosen.items() if k not in ("before", "skip", "further")}


class JobFilters(Filters):
    columns = {"state": "state", "queue": "queue", "name": "name"}
    columns |= {"batch": "batch_id", "worker": "leased_by", "scope": "scope"}
    changing = ("state", "worker")

    state = _choice_field(choices=State.choices, label=_("State"))
    batch = id_field(label=_("Batch"))
    worker = _text_field(label=_("Worker"))


class LetterFilters(Filters):
    columns = {"cause": "cause", "queue": "queue", "name": "name", "batch": "job__batch_id"}
    columns |= {"scope": "job__scope"}

    cause = _text_field(label=_("Cause"))
    batch = id_field(label=_("Batch"))
    show = _choice_field(choices=LETTER_STATES)


class BatchFilters(Filters):
    show = _choice_field(choices=[("open", _("unsettled"))])


def suggestions() -> dict[str, list[str]]:
    """The queue and handler names that text fields offer. The user may type any other name."""
    ran = Total.objects.filter(span="ever", measure="run_count").values_list("queue", "name")
    pairs = {*ran[:1000], *((h.options.queue, h.name) for h in registry.handlers())}
    return {
        "queue_names": sorted({queue for queue, name in pairs}),
        "handler_names": sorted({name for queue, name in pairs}),
    }
