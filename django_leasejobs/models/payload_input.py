"""The form field for JSON arguments, used by the admin and by a ModelForm of Schedule."""

import json
from collections import Counter
from typing import Any, NoReturn

from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import ProhibitNullCharactersValidator
from django.utils.translation import gettext as _

from django_leasejobs import conf
from django_leasejobs.values import payloads


class PayloadInput(forms.Field):
    """A JSON list or object, empty if blank. `limited` refuses text longer than MAX_PAYLOAD."""

    def __init__(self, kind: type, rows: int, *, limited: bool = False, **options: Any) -> None:
        widget = forms.Textarea({"rows": rows, "spellcheck": "false", "class": "lj-code"})
        options = {"required": False, "widget": widget, **options}
        super().__init__(**options)
        self.kind, self.limited = kind, limited

    def prepare_value(self, value: Any) -> Any:
        return value if isinstance(value, str | None) else payloads.encode(value)

    def to_python(self, value: Any) -> Any:
        if not isinstance(value, str | None):
            return value
        if not (text := (value or "").replace("\ufeff", " ")).strip():
            return self.kind()
        ProhibitNullCharactersValidator()(text)
        if self.limited and len(text.strip()) > (limit := conf.config().max_payload):
            raise ValidationError(f"This {payloads.too_large(limit)}")
        try:
            # `decode` alone would accept NaN, repeated keys and text after the value.
            json.loads(text, parse_constant=_no_constant, object_pairs_hook=_no_repeats)
            decoded = payloads.decode(text.strip())
        except json.JSONDecodeError as error:
            raise ValidationError(_explain(error)) from None
        except RecursionError:
            raise ValidationError(_("This is nested too deeply.")) from None
        except ValueError as error:
            raise ValidationError(str(error)) from None
        if isinstance(decoded, self.kind):
            return decoded
        if self.kind is list:
            raise ValidationError(_('This must be a list, such as [4, "2027-01"].'))
        raise ValidationError(_('This must be an object, such as {"account": 4}.'))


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
        return text + " " + _("Strings take straight double quotes.")
    if rest.startswith(("True", "False", "None")):
        return text + " " + _("Write true, false and null.")
    return text
