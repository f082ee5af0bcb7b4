"""The forms of confirmation pages, and their fields for JSON and for durations."""

import json
from collections import Counter
from typing import Any, NoReturn

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from django_leasejobs.core.options import MOST
from django_leasejobs.values import payloads
from django_leasejobs.values.durations import LONGEST, parse

from .filters import id_field


def as_json(value: object) -> str:
    """A payload as text for a form. Dates and decimals are written as they are stored."""
    if isinstance(value, str):  # It could not be decoded, so the user gets the raw text to fix.
        return value
    stored = json.loads(payloads.encode(value, 2**30))
    return json.dumps(stored, ensure_ascii=False, indent=2)


class PayloadInput(forms.CharField):
    """A JSON list or object. Empty text gives an empty list or object."""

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


class SelectionForm(forms.Form):
    """Limits an action to the rows that existed when the page was shown, even if sent twice."""

    newest = id_field(widget=forms.HiddenInput)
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
