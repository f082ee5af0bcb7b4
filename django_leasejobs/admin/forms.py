"""What operators type: filters, JSON, durations, and how much of a selection to take."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any, NoReturn

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from django_leasejobs.core.options import MOST
from django_leasejobs.models import DeadLetter, State
from django_leasejobs.values import payloads
from django_leasejobs.values.durations import LONGEST, parse


def as_json(value: object) -> str:
    """A payload as it is typed, with its dates and decimals in the stored form."""
    if isinstance(value, str):  # It could not be decoded, and is there to be mended.
        return value
    stored = json.loads(payloads.encode(value, 2**30))
    return json.dumps(stored, ensure_ascii=False, indent=2)


class PayloadInput(forms.CharField):
    """A JSON list or object. Left empty, it is an empty one."""

    def __init__(self, kind: type, rows: int, **options: Any) -> None:
        attributes = {"rows": rows, "spellcheck": "false", "class": "lj-code"}
        super().__init__(required=False, strip=False, widget=forms.Textarea(attributes), **options)
        self.kind = kind

    def clean(self, value: Any) -> Any:
        text = super().clean(value).replace("\ufeff", " ")
        if not text.strip():
            return self.kind()
        try:
            json.loads(text, parse_constant=_no_constant, object_pairs_hook=_no_repeats)
            decoded = payloads.decode(text.strip())
        except json.JSONDecodeError as error:
            raise ValidationError(_explain(error)) from None
        except RecursionError:
            raise ValidationError(_("This is nested too deeply.")) from None
        except ValueError as error:
            raise ValidationError(str(error)) from None
        if not isinstance(decoded, self.kind):
            raise ValidationError(
                _('This must be a list, such as [4, "2027-01"].')
                if self.kind is list
                else _('This must be an object, such as {"account": 4}.')
            )
        return decoded


def _no_constant(name: str) -> NoReturn:
    raise ValueError(_("JSON has no %(name)s. Use null or a string.") % {"name": name})


def _no_repeats(pairs: list[tuple[str, object]]) -> None:
    for name, count in Counter(name for name, value in pairs).items():
        if count > 1:
            raise ValueError(_("“%(name).60s” is given more than once.") % {"name": name})


def _explain(error: json.JSONDecodeError) -> str:
    text = _("This is not JSON at line %(line)s, column %(column)s: %(problem)s.") % {
        "line": error.lineno,
        "column": error.colno,
        "problem": error.msg.removesuffix(" at"),
    }
    rest = error.doc[error.pos :]
    if rest.startswith(("'", "“", "”")):
        return text + " " + gettext("Strings take straight double quotes.")
    if rest.startswith(("True", "False", "None")):
        return text + " " + gettext("Write true, false and null.")
    return text


class SecondsInput(forms.CharField):
    """A duration such as "90", "15m", "2 hours" or "1h 30m", in seconds. None if left empty."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, max_length=40, **options)

    def clean(self, value: Any) -> float | None:
        if not (text := super().clean(value).lower()):
            return None
        if (seconds := parse(text)) is None:
            raise ValidationError(_("Write a duration such as 90s, 15m, 2h or 1d."))
        if seconds > LONGEST:
            raise ValidationError(_("This is more than 100 years."))
        return seconds


def _id(**options: Any) -> forms.IntegerField:
    return forms.IntegerField(required=False, min_value=0, max_value=2**63 - 1, **options)


def _text(**options: Any) -> forms.CharField:
    return forms.CharField(required=False, max_length=1000, **options)


class Filters(forms.Form):
    """The only query parameters that a list heeds."""

    q = _text(label=_("Search"))
    queue = _text(label=_("Queue"))
    name = _text(label=_("Handler"))
    before = _id()
    skip = _id()
    further = _id()

    def __init__(self, data: Mapping[str, Any]) -> None:
        # Django's own lists write `state__exact`.
        given = {name.removesuffix("__exact"): data[name] for name in data}
        super().__init__(given | {n: given[n].strip().lower() for n in given.keys() & {"state"}})

    def chosen(self) -> dict[str, Any]:
        """Those that are given and sound. The page shows the errors of the others."""
        self.is_valid()
        return {key: value for key, value in self.cleaned_data.items() if value not in ("", None)}


class JobFilters(Filters):
    state = forms.ChoiceField(required=False, choices=State.choices, label=_("State"))
    batch = _id(label=_("Batch"))
    worker = _text(label=_("Worker"))


class LetterFilters(Filters):
    cause = _text(label=_("Cause"))
    show = forms.ChoiceField(
        required=False, choices=[("open", _("open")), *DeadLetter.Resolution.choices]
    )


class BatchFilters(Filters):
    show = forms.ChoiceField(required=False, choices=[("open", _("unsettled"))])


class SelectionForm(forms.Form):
    """Holds an action to what was there when it was confirmed, however often it is sent."""

    newest = _id(widget=forms.HiddenInput)
    seen_at = forms.FloatField(
        required=False, min_value=0, max_value=2**35, widget=forms.HiddenInput
    )


class DiscardForm(SelectionForm):
    limit = forms.IntegerField(
        required=False,
        min_value=1,
        max_value=MOST,
        label=_("Only the first"),
        help_text=_("The oldest so many. Leave it empty for all."),
    )


class ReplayForm(DiscardForm):
    spread = SecondsInput(
        label=_("Spread over"),
        help_text=_("Such as 30m or 2h, to spare what the jobs call. Leave it empty for at once."),
    )


class ArgumentsForm(forms.Form):
    args = PayloadInput(list, 4, label=_("Positional arguments"), help_text=_("A JSON list."))
    kwargs = PayloadInput(
        dict,
        10,
        label=_("Keyword arguments"),
        help_text=_('A JSON object. A date is written {"$type": "date", "value": "2027-01-31"}.'),
    )


class TrialForm(SelectionForm):
    sample = forms.IntegerField(initial=5, min_value=1, max_value=1000, label=_("How many to try"))
