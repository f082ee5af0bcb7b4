"""The signed token in a confirmation page: what the page showed, and a name that acts only once.

Showing a page stores nothing. Acting takes the name as a key in the database, so neither the
session, the cache nor the number of web processes matters.
"""

import re
import secrets
import time
from collections.abc import Callable
from typing import Any

from django.core import signing
from django.http import HttpRequest
from django.utils.encoding import escape_uri_path

from django_leasejobs.db import database
from django_leasejobs.models import Once
from django_leasejobs.store import once

# The form's field for the token, and the query parameter for its name.
FIELD = "confirmation"
_LIFETIME = 86400.0


class Token:
    def __init__(self, request: HttpRequest) -> None:
        self._request = request
        in_url = request.GET.get(FIELD, "")
        self._named_in_url = bool(re.fullmatch(r"[0-9a-f]{24}", in_url))
        self.name = in_url if self._named_in_url else secrets.token_hex(12)
        self.shown: Any = None
        self.damaged = self.expired = False
        if FIELD in request.POST:
            self._read(request.POST[FIELD])
        elif request.method == "POST":
            # A script may post without a token. A browser does so only from an outdated page.
            self.damaged = self._from_browser()

    @classmethod
    def of(cls, request: HttpRequest) -> "Token":
        if (token := vars(request).get("leasejobs_token")) is None:
            token = vars(request)["leasejobs_token"] = cls(request)
        return token

    def remember(self, read: Callable[[], Any]) -> Any:
        """Call `read` for a new page. When that page is sent, return the same JSON value again."""
        if self.shown is None:
            self.shown = read()
        return self.shown

    def signed(self) -> str:
        value = [self.name, time.time(), self.shown]
        return signing.dumps(value, salt=self.url(named=False), compress=True)

    def _read(self, text: str) -> None:
        try:
            self.name, signed_at, self.shown = signing.loads(text, salt=self.url(named=False))
        except signing.BadSignature:
            self.damaged = True
        else:
            self.expired = time.time() - signed_at > _LIFETIME

    def url(self, *, named: bool) -> str:
        """The address of this very confirmation, or of a new one for the same action."""
        query = self._request.GET.copy()
        query.pop(FIELD, None)
        if named:
            query[FIELD] = self.name
        path = escape_uri_path(self._request.path)
        return f"{path}?{query.urlencode()}" if query else path

    def needs_named_url(self) -> bool:
        """Back loads a page again. Only its address can tell that it is the same confirmation."""
        return self._request.method == "GET" and self._from_browser() and not self._named_in_url

    def _from_browser(self) -> bool:
        return "text/html" in self._request.headers.get("Accept", "")

    @property
    def _key(self) -> str:
        return f"django_leasejobs.admin:{self.name}"

    def is_used(self) -> bool:
        return Once.objects.filter(key=self._key).exists()

    def use(self) -> bool:
        """Return True to one request only. The key outlives every page that has this name."""
        return once.take(database(), self._key, 2 * _LIFETIME, None)

    def release(self) -> None:
        """Let the page be sent again, after an action that was refused and changed nothing."""
        Once.objects.filter(key=self._key).delete()
