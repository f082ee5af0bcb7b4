"""Checks for set-ups that would store jobs where no worker looks."""

from typing import Any

from django.apps import apps
from django.conf import settings
from django.core import checks
from django.db import connections

from django_leasejobs import conf
from django_leasejobs.db import database
from django_leasejobs.db.visibility import other_schemas_with_jobs, row_security_problem


@checks.register("leasejobs")
def check_tenants(**kwargs: Any) -> list[checks.CheckMessage]:
    if not _has_tenant_schemas():
        return []
    shared, of_tenants = map(_lists_this_app, _shared_and_tenant_apps())
    if not of_tenants:
        return []
    level, code = (checks.WARNING, "W030") if shared else (checks.ERROR, "E030")
    text = (
        "django_leasejobs is among the tenants' apps, so jobs are stored in each tenant's schema. "
        "A worker reads only the public schema, and would never run them."
    )
    hint = "List it among the shared apps alone. TenantMiddleware gives each job its tenant."
    return [checks.CheckMessage(level, text, hint=hint, id=f"leasejobs.{code}")]


@checks.register(checks.Tags.database)
def check_hidden_jobs(**kwargs: Any) -> list[checks.CheckMessage]:
    if conf.alias() not in (kwargs.get("databases") or ()):
        return []
    found: list[checks.CheckMessage] = []
    if _has_tenant_schemas() and (schemas := other_schemas_with_jobs(database())):
        text = f"The schema {schemas[0]} has a job table of its own, which no worker reads."
        hint = "Drop the leasejobs tables from every tenant's schema, once you have their jobs."
        found.append(checks.Warning(text, hint=hint, id="leasejobs.W031"))
    if problem := row_security_problem(database()):
        found.append(checks.Warning(problem, id="leasejobs.W032"))
    return found


def _has_tenant_schemas() -> bool:
    """Whether the jobs database has the engine of django-tenants, or of a package like it."""
    return hasattr(connections[conf.alias()], "schema_name")


def _shared_and_tenant_apps() -> tuple[list[str], list[str]]:
    if not getattr(settings, "HAS_MULTI_TYPE_TENANTS", False):
        return getattr(settings, "SHARED_APPS", []), getattr(settings, "TENANT_APPS", [])
    types, public = (
        getattr(settings, "TENANT_TYPES", {}),
        getattr(settings, "PUBLIC_SCHEMA_NAME", "public"),
    )
    lists = {name: entry.get("APPS", []) for name, entry in types.items()}
    return lists.pop(public, []), [app for listed in lists.values() for app in listed]


def _lists_this_app(listed: list[str]) -> bool:
    ours = type(apps.get_app_config("django_leasejobs"))
    return not {"django_leasejobs", f"{ours.__module__}.{ours.__name__}"}.isdisjoint(listed)
