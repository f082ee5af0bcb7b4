"""The model fields of a schedule that people fill in, in code or in a form."""

from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from django.db import models

from django_leasejobs.values import payloads

from .fields import PayloadField
from .payload_input import PayloadInput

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


class _ForRelease2(dict[str, Any]):
    """The kwargs of a schedule that has a context, which release 1 would fire without it."""


class ArgumentsField(PayloadField):
    """Arguments, which a form shows as the JSON that is stored."""

    def pre_save(self, model_instance: models.Model, add: bool) -> Any:
        value = super().pre_save(model_instance, add)
        has_context = isinstance(value, dict) and getattr(model_instance, "meta", None)
        return _ForRelease2(value) if has_context else value

    def get_prep_value(self, value: Any) -> str | None:
        text = super().get_prep_value(value)
        return payloads.for_release_2(text) if text and isinstance(value, _ForRelease2) else text

    def formfield(self, *args: Any, **kwargs: Any) -> Any:
        form_class = partial(PayloadInput, self.default, 3, limited=True)
        given: dict[str, Any] = {"form_class": form_class, "show_hidden_initial": False}
        return super().formfield(*args, **given | kwargs)
