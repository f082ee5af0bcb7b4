"""The base class of every page: permissions, URLs, buttons and rendering.

The pages do not use Django's change list. It counts every row, which is slow on a large table, and
it filters on any column that the query string names, which would reveal secrets.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import django
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db import connections, transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import NoReverseMatch, URLPattern, reverse
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from django_leasejobs.db import clock
from django_leasejobs.models import Batch, DeadLetter, Job, Queue, Schedule, Worker
from django_leasejobs.values.masking import Secrets

from . import history, place
from .masking import set_subject, subject_secrets

if TYPE_CHECKING:
    ActionsModelAdmin = admin.ModelAdmin[Any]
else:
    from admin_actions.admin import ActionsModelAdmin

_TABS: tuple[Any, ...] = (Queue, DeadLetter, Job, Schedule, Batch, Worker)


class Button(NamedTuple):
    title: str
    url: str
    danger: bool = False


class GoBack(Exception):
    """Ends a view: the user is sent back to the list, with the message as a warning."""


class ReadOnlyAdmin(ActionsModelAdmin):
    """Subclasses define `list_page` and `detail_page`. Rows change only through an `@operation`."""

    # The operations of the list, of each row in it, and of a row's page. These are URL names too.
    actions_list: tuple[str, ...] = ()
    actions_row: tuple[str, ...] = ()
    actions_detail: tuple[str, ...] = ()
    # Secrets are masked for users without this permission.
    reveal_permission = "edit_deadletter"

    def list_page(self, request: HttpRequest) -> HttpResponse:
        raise NotImplementedError

    def detail_page(self, request: HttpRequest, row: Any) -> HttpResponse:
        raise NotImplementedError

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_delete_permission = has_change_permission

    def may(self, request: HttpRequest, *permissions: str) -> bool:
        names = [f"{self.opts.app_label}.{permission}" for permission in permissions]
        return self.has_view_permission(request) and request.user.has_perms(names)

    def reveals(self, request: HttpRequest) -> bool:
        return self.may(request, self.reveal_permission)

    def secrets(self, request: HttpRequest) -> Secrets | None:
        """What to mask in the answer to this request, or None if this user may see everything."""
        return None if self.reveals(request) else subject_secrets(request)

    def message_user(self, request: HttpRequest, message: Any, *args: Any, **options: Any) -> None:
        if secrets := self.secrets(request):
            message = secrets.mask(str(message))
        super().message_user(request, message, *args, **options)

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
        return self.run_view(
            request, lambda: self.detail_page(request, self.get_row(request, object_id))
        )

    def history_view(
        self, request: HttpRequest, object_id: str, extra_context: Any = None
    ) -> HttpResponse:
        def respond() -> HttpResponse:
            row = self.get_row(request, object_id)
            title = _("History of %(row)s") % {"row": row}
            context = history.page_context(request, row)
            context["back_url"] = self.back_url(request, self.url(row.pk))
            return self.render(request, "history", title, inner=True, **context)

        if not self.may(request):
            raise PermissionDenied
        return self.run_view(request, respond)

    def run_view(self, request: HttpRequest, view: Callable[[], HttpResponse]) -> HttpResponse:
        try:
            return view()
        except GoBack as warning:
            self.message_user(request, str(warning), messages.WARNING)
            return HttpResponseRedirect(self.list_url(request))

    def get_row(self, request: HttpRequest, pk: int | str) -> Any:
        """Load the row that the request is about. Its secrets are masked in the whole answer."""
        try:
            row = self.model.objects.get(pk=int(pk))
        except (self.model.DoesNotExist, ValueError):
            raise GoBack(self.missing_text(pk)) from None
        set_subject(request, row)
        return row

    def missing_text(self, pk: int | str) -> str:
        text = _("There is no %(kind)s #%(id).30s. It may have been pruned.")
        return text % {"kind": self.opts.verbose_name, "id": pk}

    def reverse(self, name: str, /, *args: object, **query: Any) -> str:
        given = {key: value for key, value in query.items() if value not in (None, "")}
        return reverse(f"admin:{name}", args=args, query=given, current_app=self.admin_site.name)

    def url(self, pk: int | None = None, /, **query: object) -> str:
        """The URL of this model's list, or of one row."""
        prefix = f"{self.opts.app_label}_{self.opts.model_name}"
        if pk is None:
            return self.reverse(f"{prefix}_changelist", **query)
        return self.reverse(f"{prefix}_change", pk, **query)

    def list_url(self, request: HttpRequest) -> str:
        """The list as the user left it."""
        return self.url() + place.of_the_list(request).removesuffix("?")

    def back_url(self, request: HttpRequest, default: str) -> str:
        """The page on which the user pressed a button, or `default` if the address does not say."""
        back = place.came_from(request)
        return self.url() + back.removesuffix("?") if back else default

    def buttons(
        self, request: HttpRequest, names: Iterable[str], row: Any = None, /, **query: object
    ) -> list[Button]:
        """A button for each named operation that this user may use and that applies to `row`."""
        args = () if row is None else (row.pk,)
        query[place.PARAMETER] = place.of_this_page(request, self.url())
        return [
            Button(view.short_description, self.reverse(name, *args, **query), view.danger)
            for name in names
            if self.may(request, *(view := getattr(self, name)).needs)
            and (row is None or view.when(row))
        ]

    def render(
        self, request: HttpRequest, template: str, title: str, row: Any = None, **context: Any
    ) -> HttpResponse:
        """Render a page. With `row`, the page has that row's buttons and a link to its history."""
        if row is not None:
            buttons = self.buttons(request, self.actions_detail, row)
            context |= {"inner": True, "original": row, "buttons": buttons}
        request.current_app = self.admin_site.name
        links, tabs = self._links(request), []
        for model in _TABS:
            if url := links.get(model.__name__.lower()):
                name = _("Overview") if model is Queue else model._meta.verbose_name_plural
                tabs.append((capfirst(name), url, model is self.model))
        secrets = self.secrets(request)
        context = self.admin_site.each_context(request) | {
            "title": secrets.mask(title) if secrets else title,
            "secrets": secrets,
            "reveal": secrets is None,
            "opts": self.opts,
            "links": links,
            "tabs": tabs,
            "now": clock(),
            "list_url": self.url(),
            "list_as_left": self.list_url(request),
            "place": place.of_this_page(request, self.url()),
            "crumbs_are_a_list": django.VERSION >= (6, 1),
            **context,
        }
        return TemplateResponse(request, f"leasejobs/admin/{template}.html", context)

    def _links(self, request: HttpRequest) -> dict[str, str]:
        """The URL of each list that is on this site and that this user may see, by model name."""
        links = {}
        for model in filter(self.admin_site.is_registered, _TABS):
            if self.admin_site.get_model_admin(model).has_view_permission(request):
                name = model.__name__.lower()
                # The model may have been registered after the site's URLs were built.
                with suppress(NoReverseMatch):
                    links[name] = self.reverse(f"{self.opts.app_label}_{name}_changelist")
        return links
