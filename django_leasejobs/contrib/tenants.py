"""django-tenants: a job runs in the tenant that enqueued it, and that tenant is its scope."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connections
from django.utils.asyncio import async_unsafe
from django_tenants.utils import (
    get_public_schema_name,
    get_tenant_database_alias,
    get_tenant_model,
    schema_context,
    tenant_context,
)

from django_leasejobs.core.current_job import CurrentJob
from django_leasejobs.exceptions import GiveUp

__all__ = ["TenantMiddleware"]


class TenantMiddleware:
    # An event loop has a connection of its own, which is always in the public schema.
    @async_unsafe("The tenant is unknown in async code. Use aenqueue(), or sync_to_async.")
    def capture(self) -> str | None:
        connection: Any = connections[get_tenant_database_alias()]
        schema: str = connection.schema_name
        return None if schema == get_public_schema_name() else schema

    def scope(self, captured: str | None) -> str | None:
        return captured

    @contextmanager
    def around(self, job: CurrentJob, captured: str | None) -> Iterator[None]:
        with schema_context(get_public_schema_name()):
            if captured is None:
                yield
                return
            tenants = get_tenant_model()._base_manager.using(get_tenant_database_alias())
            # PostgreSQL skips a schema that is gone, so the job would use the public tables.
            if (tenant := tenants.filter(schema_name=captured).first()) is None:
                raise GiveUp(f"No tenant has the schema {captured!r}.")
            with tenant_context(tenant):
                yield
