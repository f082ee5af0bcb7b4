"""The smallest middleware that gives a scope."""

from contextvars import ContextVar

tenant = ContextVar("tenant", default=None)


class Tenants:
    def capture(self):
        return tenant.get()

    def scope(self, captured):
        return captured
