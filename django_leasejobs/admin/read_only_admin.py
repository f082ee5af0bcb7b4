"""What every page shares: permissions, buttons, confirming on GET, acting on POST, and the log.

The pages do not use Django's change list. That counts every row, and filters on any column that
the query string names, which would be slow here and would give secrets away.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import django
from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db import connections, transaction
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import NoReverseMatch, URLPattern, reverse
from django.utils.http import urlencode
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from django_leasejobs.db import clock
from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.models import Batch, DeadLetter, Job, Queue, Schedule, Worker

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

    ActionsModelAdmin = admin.ModelAdmin[Any]
else:
    from admin_actions.admin import ActionsModelAdmin

_View = TypeVar("_View", bound=Callable[..., HttpResponse])
_Facts = Iterable[tuple[str, object]]
_TABS: tuple[Any, ...] = (Queue, DeadLetter, Job, Schedule, Batch, Worker)
CHANGED, ADDED, DELETED = 2, 1, 3  # The flags of LogEntry, which cannot be imported this early.


class Button(NamedTuple):
    title: str
    url: str
    danger: bool = False


class GoBack(Exception):
    """Ends a view with a warning, on the list that it belongs to."""


@dataclass
class Confirmation:
    """An action. `act` returns what it did in words, or None if there was nothing left to do.

    Those words go into the log, so they never hold an argument's value.
    """

    title: str
    text: str
    verb: str
    act: Callable[[dict[str, Any]], str | None]
    # What the log entry is about: a row, or words for many.
    subject: Model | str | Callable[[], Model]
    back: str
    then: str | None = None
    form: type[forms.Form] = forms.Form
    initial: dict[str, Any] = field(default_factory=dict)
    # What to show above the form. A function is called only if the page is shown.
    facts: _Facts | Callable[[], _Facts] = ()
    danger: bool = False
    flag: int = CHANGED


def operation(
    path: str,
    title: "StrOrPromise",
    *permissions: str,
    when: Callable[[Any], object] = lambda row: True,
    danger: bool = False,
) -> Callable[[_View], _View]:
    """Make a method a button's view, for those who may view the model and have `permissions`."""

    def decorate(method: _View) -> Any:
        @wraps(method)
        def view(self: "Console", request: HttpRequest, **kwargs: Any) -> HttpResponse:
            request.sensitive_post_parameters = "__ALL__"  # type: ignore[attr-defined]
            if not self.may(request, *permissions):
                raise PermissionDenied
            if request.method not in ("GET", "HEAD", "POST"):
                return HttpResponseNotAllowed(["GET", "HEAD", "POST"])
            return self.guarded(request, lambda: method(self, request, **kwargs))

        vars(view).update(
            url_path=path, short_description=title, needs=permissions, when=when, danger=danger
        )
        return view

    return decorate


class Console(ActionsModelAdmin):
    """Subclasses write `list_page` and `detail_page`. Operations' names are URL names."""

    actions_list: tuple[str, ...] = ()
    actions_row: tuple[str, ...] = ()
    actions_detail: tuple[str, ...] = ()
    # Secrets are masked for those who lack this.
    reveal_permission = "edit_deadletter"

    def list_page(self, request: HttpRequest) -> HttpResponse:
        raise NotImplementedError

    def detail_page(self, request: HttpRequest, row: Any) -> HttpResponse:
        raise NotImplementedError

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def may(self, request: HttpRequest, *permissions: str) -> bool:
        names = [f"{self.opts.app_label}.{permission}" for permission in permissions]
        return self.has_view_permission(request) and request.user.has_perms(names)

    def reveals(self, request: HttpRequest) -> bool:
        return self.may(request, self.reveal_permission)

    def get_urls(self) -> list[URLPattern]:
        patterns = super().get_urls()
        for pattern in patterns:
            for alias in connections:
                # Under ATOMIC_REQUESTS a large replay would hold all its locks to the end.
                transaction.non_atomic_requests(alias)(pattern.callback)
        return patterns

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.may(request):
            raise PermissionDenied
        return self.list_page(request)

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        if not self.may(request) or request.method == "POST":
            raise PermissionDenied
        return self.guarded(request, lambda: self.detail_page(request, self.row(object_id)))

    def guarded(self, request: HttpRequest, view: Callable[[], HttpResponse]) -> HttpResponse:
        try:
            return view()
        except GoBack as warning:
            self.message_user(request, str(warning), messages.WARNING)
            return HttpResponseRedirect(self.url())

    def row(self, pk: int | str, rows: QuerySet[Any] | None = None) -> Any:
        try:
            return (self.model.objects if rows is None else rows).get(pk=int(pk))
        except (self.model.DoesNotExist, ValueError):
            text = _("There is no %(kind)s #%(id).30s. It may have been pruned.")
            raise GoBack(text % {"kind": self.opts.verbose_name, "id": pk}) from None

    def reverse(self, name: str, /, *args: object, **query: Any) -> str:
        url = reverse(f"admin:{name}", args=args, current_app=self.admin_site.name)
        given = {key: value for key, value in query.items() if value not in (None, "")}
        return f"{url}?{urlencode(given, doseq=True)}" if given else url

    def url(self, pk: int | None = None, /, **query: object) -> str:
        """The address of this model's list, or of one row."""
        prefix = f"{self.opts.app_label}_{self.opts.model_name}"
        if pk is None:
            return self.reverse(f"{prefix}_changelist", **query)
        return self.reverse(f"{prefix}_change", pk, **query)

    def buttons(
        self, request: HttpRequest, names: Iterable[str], row: Any = None, /, **query: object
    ) -> list[Button]:
        """Those of the named operations that this user may use, and that apply to `row`."""
        args = () if row is None else (row.pk,)
        return [
            Button(view.short_description, self.reverse(name, *args, **query), view.danger)
            for name in names
            if self.may(request, *(view := getattr(self, name)).needs)
            and (row is None or view.when(row))
        ]

    def page(
        self, request: HttpRequest, template: str, title: str, row: Any = None, **context: Any
    ) -> HttpResponse:
        """The page of a `row` has that row's buttons, and leads to its history."""
        if row is not None:
            buttons = self.buttons(request, self.actions_detail, row)
            context |= {"inner": True, "original": row, "buttons": buttons}
        request.current_app = self.admin_site.name
        links, tabs = self._links(request), []
        for model in _TABS:
            if url := links.get(model.__name__.lower()):
                name = _("Overview") if model is Queue else model._meta.verbose_name_plural
                tabs.append((capfirst(name), url, model is self.model))
        context = self.admin_site.each_context(request) | {
            "title": title,
            "opts": self.opts,
            "links": links,
            "tabs": tabs,
            "now": clock(),
            "list_url": self.url(),
            "crumbs_are_a_list": django.VERSION >= (6, 1),
            **context,
        }
        return TemplateResponse(request, f"leasejobs/admin/{template}.html", context)

    def _links(self, request: HttpRequest) -> dict[str, str]:
        """The lists that this site has and this user may see, by the model's name."""
        links = {}
        for model in filter(self.admin_site.is_registered, _TABS):
            if self.admin_site.get_model_admin(model).has_view_permission(request):
                name = model.__name__.lower()
                try:
                    links[name] = self.reverse(f"{self.opts.app_label}_{name}_changelist")
                except NoReverseMatch:  # Registered after the site's URLs were made.
                    continue
        return links

    def confirm(self, request: HttpRequest, asked: Confirmation, **context: Any) -> HttpResponse:
        posted = request.POST if request.method == "POST" else None
        form = asked.form(posted, initial=asked.initial, label_suffix="")
        if form.is_valid():
            try:
                done = asked.act(form.cleaned_data)
            except (InvalidArguments, InvalidOption) as error:
                form.add_error(None, str(error))
            else:
                self._report(request, asked, done)
                return HttpResponseRedirect(asked.then or asked.back)
        context |= {"asked": asked, "form": form, "inner": True}
        return self.page(request, "confirm", asked.title, **context)

    def _report(self, request: HttpRequest, asked: Confirmation, done: str | None) -> None:
        from django.contrib.admin.models import LogEntry
        from django.contrib.admin.options import get_content_type_for_model

        if done is None:
            text = _("Nothing was changed: that had been done already, or no longer applies.")
            self.message_user(request, text, messages.WARNING)
            return
        subject = asked.subject() if callable(asked.subject) else asked.subject
        LogEntry.objects.create(
            user_id=request.user.pk,  # type: ignore[misc]
            content_type_id=get_content_type_for_model(self.model).pk,
            object_id=str(subject.pk) if isinstance(subject, Model) else "",
            object_repr=str(subject)[:200],
            action_flag=asked.flag,
            change_message=done,
        )
        self.message_user(request, done, messages.SUCCESS)
