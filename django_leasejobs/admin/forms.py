"""The forms of confirmation pages, and their fields for JSON and for durations."""

import json
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from django_leasejobs.core.options import MOST
from django_leasejobs.models.payload_input import PayloadInput
from django_leasejobs.values import payloads
from django_leasejobs.values.durations import LONGEST, parse


def as_json(value: object) -> str:
    """A payload as text for a form. Dates and decimals are written as they are stored."""
    if isinstance(value, str):  # It could not be decoded, so the user gets the raw text to fix.
        return value
    stored = json.loads(payloads.encode(value))
    return json.dumps(stored, ensure_ascii=False, indent=2)


class SecondsInput(forms.CharField):
    """A duration such as "90", "15m", "2 hours" or "1h 30m", in seconds. None if left empty."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, max_length=40, **options)

    def clean(self, value: Any) -> float | None:
        if not (text := super().clean(value).lower().removeprefix("every ")):
            return None
        if (seconds := parse(text)) is None:
            raise ValidationError(_("Write a duration such as 90s, 15m, 2h or 1d."))
        if seconds > LONGEST:
            raise ValidationError(_("This is more than 100 years."))
        return seconds


class DiscardForm(forms.Form):
    limit = forms.IntegerField(
        required=False,
        min_value=1,
        max_value=MOST,
        label=_("Only the first"),
        help_text=_("How many of the oldest to take. Leave it empty for all."),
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


class ArgumentsAndProgressForm(ArgumentsForm):
    keep_progress = forms.BooleanField(
        required=False,
        label=_("Keep its progress"),
        help_text=_(
            "Tick this only if the work done so far also counts for the new arguments. Otherwise "
            "the checkpoint is cleared, and new arguments open new batches."
        ),
    )


class TrialForm(forms.Form):
    sample = forms.IntegerField(initial=5, min_value=1, max_value=1000, label=_("How many to try"))
