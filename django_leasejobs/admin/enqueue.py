"""The form and the confirmation of "Enqueue a job"."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from django_leasejobs.core import registry, typed_calls
from django_leasejobs.core.handler_spec import HandlerSpec
from django_leasejobs.core.handlers import Handler
from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.models.payload_input import PayloadInput
from django_leasejobs.monitoring import queue_names

from . import place
from .filters import suggestions
from .forms import SecondsInput
from .history import ADDED, CHANGED
from .operations import Confirmation
from .read_only_admin import ReadOnlyAdmin


class EnqueueForm(forms.Form):
    handler = forms.CharField(
        max_length=1000,
        label=gettext_lazy("Handler"),
        widget=forms.TextInput({"list": "lj-handlers", "autofocus": True}),
    )
    args = PayloadInput(
        list,
        2,
        limited=True,
        label=gettext_lazy("Positional arguments"),
        help_text=gettext_lazy('A JSON list, such as [4, "2027-01"].'),
    )
    kwargs = PayloadInput(
        dict,
        4,
        limited=True,
        label=gettext_lazy("Keyword arguments"),
        help_text=gettext_lazy('A JSON object, such as {"account": 4}.'),
    )
    queue = forms.CharField(
        required=False,
        max_length=1000,
        label=gettext_lazy("Queue"),
        help_text=gettext_lazy("Empty means the handler's."),
        widget=forms.TextInput({"list": "lj-queues"}),
    )
    priority = forms.IntegerField(
        required=False,
        label=gettext_lazy("Priority"),
        help_text=gettext_lazy("Empty means the handler's."),
    )
    delay = SecondsInput(
        label=gettext_lazy("Delay"), help_text=gettext_lazy("Such as 15m. Empty means at once.")
    )

    def clean_handler(self) -> HandlerSpec:
        try:
            return typed_calls.find_handler(self.cleaned_data["handler"])
        except InvalidOption as error:
            raise ValidationError(str(error)) from None

    def clean_queue(self) -> str:
        return (typed := self.cleaned_data["queue"]) and queue_names.meant(typed)


def confirm_enqueue(admin: ReadOnlyAdmin, request: HttpRequest) -> Confirmation:
    def act(data: dict[str, Any]) -> str:
        args, kwargs = typed_calls.from_json(data["handler"], data["args"], data["kwargs"])
        handler: Handler[..., Any] = Handler(data["handler"]).using(
            queue=data["queue"] or None, priority=data["priority"], delay=data["delay"]
        )
        job = handler.enqueue(*args, **kwargs)
        if job.duplicate and handler.options.debounce is None:
            text = _("Nothing was enqueued: %(job)s (%(state)s) holds the same key.")
            raise InvalidArguments(text % {"job": job, "state": job.get_state_display()})
        page.subject, page.success_url = job, admin.url(job.pk, back=place.of_the_list(request))
        if job.duplicate:
            page.log_flag = CHANGED
            return _("Merged into %(job)s, which now has these arguments.") % {"job": job}
        return _("Enqueued %(job)s.") % {"job": job}

    page = Confirmation(
        _("Enqueue a job"),
        _("The arguments are checked against the handler before the job is stored."),
        _("Enqueue"),
        act,
        form=EnqueueForm,
        initial={"handler": request.GET.get("name", "")},
        context=lambda: suggestions() | {"handler_names": _handler_names()},
        log_flag=ADDED,
    )
    return page


def _handler_names() -> list[str]:
    return [*(handler.name for handler in registry.handlers()), *registry.other_names()]
