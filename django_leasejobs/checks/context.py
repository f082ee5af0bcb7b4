"""Checks of MIDDLEWARE and CONTEXT_VARS."""

from typing import Any

from django.apps import apps
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from django_leasejobs import conf
from django_leasejobs.core import middleware

_FOR_TENANTS = "django_leasejobs.contrib.tenants.TenantMiddleware"


@checks.register("leasejobs")
def check_middleware(**kwargs: Any) -> list[checks.CheckMessage]:
    _config, problems = conf.read()
    if problems:  # Another check reports those.
        return []
    try:
        middleware.variables()
        classes = [import_string(entry.path) for entry in middleware.installed()]
    except ImproperlyConfigured as error:
        return [checks.Error(str(error), id="leasejobs.E050")]
    if not apps.is_installed("django_tenants"):
        return []
    if any(issubclass(cls, import_string(_FOR_TENANTS)) for cls in classes):
        return []
    text = (
        "django-tenants is installed, but jobs do not inherit their tenant. They run in the public "
        "schema, and one tenant's key makes a duplicate of another tenant's job."
    )
    hint = f"Add {_FOR_TENANTS!r} to LEASEJOBS['MIDDLEWARE']."
    return [checks.Warning(text, hint=hint, id="leasejobs.W050")]
