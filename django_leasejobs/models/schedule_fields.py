"""Columns of a schedule that people fill in, through code or through a form."""

import json
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from django import forms
from django.core.exceptions import ValidationError
from django.db import models

from django_leasejobs import conf
from django_leasejobs.values import payloads

from .fields import PayloadField

if TYPE_CHECKING:
    _FloatField = models.FloatField[Any, Any]
else:
    _FloatField = models.FloatField


class SecondsField(_FloatField):
    """A number of seconds, which may be given as a timedelta."""

    def to_python(self, value: Any) -> Any:
        return super().to_python(_seconds(value))

    def get_prep_value(self, value: Any) -> Any:
        return super().get_prep_value(_seconds(value))


def _seconds(value: object) -> object:
    return value.total_seconds() if isinstance(value, timedelta) else value


class ArgumentsField(PayloadField):
    """Arguments, which a form shows as the JSON that is stored."""

    def formfield(self, *args: Any, **kwargs: Any) -> Any:
        given = {"form_class": _ArgumentsInput, "empty": self.default, "show_hidden_initial": False}
        return super().formfield(*args, **given | kwargs)


class _Typed(str):
    """Text from the browser, which goes back to it as it came."""

    __slots__ = ()


class _ArgumentsInput(forms.Field):
    widget = forms.Textarea(attrs={"rows": 3})

    def __init__(self, *, empty: type, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._empty = empty

    def bound_data(self, data: Any, initial: Any) -> Any:
        return initial if self.disabled else _Typed(data or "")

    def prepare_value(self, value: Any) -> Any:
        return value if isinstance(value, str) else payloads.encode(value, 2**30)

    def to_python(self, value: Any) -> Any:
        if value is not None and not isinstance(value, str):
            return value
        if not (text := (value or "").strip()):
            return self._empty()
        try:
            if len(text) > (limit := conf.config().max_payload):
                raise ValidationError(f"This {payloads.too_large(limit)}")
            json.loads(text)  # `decode` trusts that nothing follows the value.
            return payloads.decode(text)
        except (ValueError, RecursionError) as error:
            example = '[4, "a"]' if self._empty is list else '{"account": 4}'
            raise ValidationError(f"Enter JSON such as {example}: {error!s:.200}.") from None
