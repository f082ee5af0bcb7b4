"""What a button does: GET shows a confirmation page, and POST acts once and logs it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import Model
from django.http import (
    HttpRequest,
    HttpResponse,
    HttpResponseNotAllowed,
    HttpResponseRedirect,
    QueryDict,
)
from django.utils.translation import gettext as _

from django_leasejobs.exceptions import InvalidArguments, InvalidOption

from . import history
from .confirmation_token import FIELD, Token
from .history import CHANGED
from .read_only_admin import ReadOnlyAdmin

Act = Callable[[dict[str, Any]], str | None]
_Facts = Iterable[tuple[str, object]]


@dataclass
class Confirmation:
    """A confirmation page, and the function that runs when the user confirms."""

    title: str
    text: str
    verb: str
    # Takes the form's data. Returns a message that says what it did, or None if it did nothing.
    # The message goes into the log, so it must not contain the value of a job's argument.
    act: Act
    # What the log entry is about, and where "Go back" leads if the user's place is not known. Both
    # default to the operation's row.
    subject: Model | str | Callable[[], Model | str] | None = None
    back_url: str = ""
    success_url: str = ""
    form: type[forms.Form] = forms.Form
    initial: dict[str, Any] = field(default_factory=dict)
    # Shown above the form. A function is called only if the page is shown.
    facts: _Facts | Callable[[], _Facts] = ()
    context: Callable[[], dict[str, Any]] = dict
    log_flag: int = CHANGED
    # A consequence that the user may not expect. It is called only if the page is shown.
    warning: Callable[[], str] = str
    # The message when `act` returns None, if "done already" would not be true.
    if_nothing: str = ""
    # For a bulk action: the ids of the rows that `act` has changed.
    changed: Sequence[int] = ()


Confirm = Callable[..., Confirmation]


class Outdated(Exception):
    """Raised by an action that did nothing, because what its page showed has changed.

    The page is shown again, with `values` in place of what was sent, and `notes` at their fields.
    """

    def __init__(
        self, text: str, values: dict[str, str] | None = None, notes: dict[str, str] | None = None
    ) -> None:
        super().__init__(text)
        self.values, self.notes = values or {}, notes or {}


class AskAgain(Exception):
    """Raised by an action that first shows what it would do. `values` go into hidden fields."""

    def __init__(self, text: str, verb: str, values: dict[str, str]) -> None:
        super().__init__(text)
        self.verb, self.values = verb, values


def operation(
    path: str,
    title: object,
    *permissions: str,
    when: Callable[[Any], object] = lambda row: True,
    danger: bool = False,
) -> Callable[[Confirm], Any]:
    """Turn a method that returns a Confirmation into a view with a button.

    If the URL has an id, the method also receives that row. Only rows that pass `when` show the
    button. The user needs `permissions`, and the permission to view the model.
    """

    def decorate(method: Confirm) -> Any:
        @wraps(method)
        def view(admin: ReadOnlyAdmin, request: HttpRequest, pk: int | None = None) -> HttpResponse:
            request.sensitive_post_parameters = "__ALL__"  # type: ignore[attr-defined]
            if not admin.may(request, *permissions):
                raise PermissionDenied
            if request.method not in ("GET", "HEAD", "POST"):
                return HttpResponseNotAllowed(["GET", "HEAD", "POST"])

            token = Token.of(request)
            if token.needs_named_url():
                return HttpResponseRedirect(token.url(named=True))
            if token.is_used():
                if request.method == "POST":
                    return _sent_already(admin, request)
                back_url = admin.back_url(request, admin.url(pk))
                urls = {"back_url": back_url, "again_url": token.url(named=False)}
                return admin.render(request, "confirmed", str(title), None, inner=True, **urls)

            def respond() -> HttpResponse:
                row = None if pk is None else admin.get_row(request, pk)
                page = method(admin, request) if row is None else method(admin, request, row)
                page.subject = page.subject or row
                page.back_url = admin.back_url(request, page.back_url or admin.url(pk))
                return _confirm(admin, request, page, danger)

            return admin.run_view(request, respond)

        vars(view).update(
            url_path=path, short_description=title, needs=permissions, when=when, danger=danger
        )
        return view

    return decorate


def _confirm(
    admin: ReadOnlyAdmin, request: HttpRequest, page: Confirmation, danger: bool
) -> HttpResponse:
    token = Token.of(request)
    posted = request.POST.copy() if request.method == "POST" else None
    form = page.form(posted, initial=dict(page.initial), label_suffix="")
    if posted is not None:
        if token.damaged:
            text = _("This page is damaged or out of date, so nothing was changed. Open it again.")
            form.add_error(None, text)
        elif token.expired:
            text = _(
                "Nothing was changed, because this page is over a day old and may have been sent "
                "before. Check that, and confirm again."
            )
            form.add_error(None, text)
        elif form.is_valid():
            if not token.use():
                return _sent_already(admin, request)
            if _act(admin, request, page, form, posted):
                return HttpResponseRedirect(page.success_url or page.back_url)
            token.release()
        elif token.is_used():  # The form is invalid because a simultaneous request has just acted.
            return _sent_already(admin, request)
    signed = "" if token.damaged else token.signed()
    form.fields[FIELD] = forms.CharField(widget=forms.HiddenInput, required=False)
    (form.initial if posted is None else posted)[FIELD] = signed
    context = {"confirmation": page, "form": form, "danger": danger, **page.context()}
    _focus_on_first_error(form)
    context["remembers"] = token.shown is not None
    return admin.render(request, "confirm", page.title, inner=True, **context)


def _focus_on_first_error(form: forms.Form) -> None:
    """The browser scrolls to what has the focus. An error of the whole form takes it first."""
    if form.errors:
        for each in form.fields.values():
            each.widget.attrs.pop("autofocus", None)
    if not form.non_field_errors():
        for invalid in [each for each in form.visible_fields() if each.errors][:1]:
            invalid.field.widget.attrs["autofocus"] = True


def _act(
    admin: ReadOnlyAdmin,
    request: HttpRequest,
    page: Confirmation,
    form: forms.Form,
    posted: QueryDict,
) -> bool:
    """Run the action and report it. If it is refused, add the reason to the form instead."""
    try:
        done = page.act(form.cleaned_data)
    except (InvalidArguments, InvalidOption) as error:
        form.add_error(None, str(error))
        return False
    except Outdated as error:
        form.add_error(None, str(error))
        for name, note in error.notes.items():
            form.add_error(name, note)
        posted.update(error.values)
        return False
    except AskAgain as question:
        page.verb, page.warning = question.verb, partial(str, question)
        posted.update(question.values)
        return False
    _report(admin, request, page, done)
    return True


def _sent_already(admin: ReadOnlyAdmin, request: HttpRequest) -> HttpResponse:
    admin.message_user(request, _("Nothing was changed this time."), messages.WARNING)
    return HttpResponseRedirect(Token.of(request).url(named=True))


def _report(
    admin: ReadOnlyAdmin, request: HttpRequest, page: Confirmation, done: str | None
) -> None:
    if done is None:
        text = _("Nothing was changed: that had been done already, or no longer applies.")
        admin.message_user(request, page.if_nothing or text, messages.WARNING)
        return
    subject = page.subject() if callable(page.subject) else page.subject
    if len(page.changed) == 1:
        subject = admin.model.objects.filter(pk=page.changed[0]).first() or subject
    else:
        history.write_for_each(request, admin.model, page.changed, done)
        done = f"{done} {history.note_on_limit(len(page.changed))}".rstrip()
    history.write(request, admin.model, subject, done, page.log_flag)
    admin.message_user(request, done, messages.SUCCESS)
