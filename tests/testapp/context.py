"""Context variables and middleware, as a project writes them."""

from contextlib import contextmanager, suppress
from contextvars import ContextVar

from django.db import transaction

from tests.support.events import emit, gate

tenant = ContextVar("tenant", default=None)
request_id = ContextVar("request_id", default="none")
api_token = ContextVar("api_token")
# What `Faulty` is to do in the jobs that are enqueued now.
fault = ContextVar("fault", default=None)

SETTINGS = {
    "CONTEXT_VARS": [f"{__name__}.request_id", f"{__name__}.api_token"],
    "MIDDLEWARE": [f"{__name__}.Tenant", f"{__name__}.Forgiving", f"{__name__}.Faulty"],
}


@contextmanager
def having(variable, value):
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


class Tenant:
    def capture(self):
        return tenant.get()

    def scope(self, captured):
        return captured

    def around(self, job, captured):
        return having(tenant, captured)


class ScopeOnly:
    def capture(self):
        return tenant.get()

    def scope(self, captured):
        return captured


class Forgiving:
    def around(self, job, captured):
        return suppress(Exception)


class Faulty:
    def capture(self):
        if fault.get() == "capture":
            raise LookupError("in capture")
        return fault.get()

    @contextmanager
    def around(self, job, captured):
        if captured == "before":
            raise LookupError("before")
        if captured == "rollback":
            with transaction.atomic():
                yield
                raise LookupError("rollback")
        try:
            yield
        finally:
            if captured == "slowly":
                emit("leaving")
                gate("leave")
            if captured in {"after", "slowly"}:
                raise LookupError(captured)


class Undecorated:
    def around(self, job, captured):
        yield


class Async:
    async def capture(self):
        return None
