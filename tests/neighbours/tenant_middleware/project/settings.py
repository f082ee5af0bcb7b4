import os

from base_settings import *  # noqa: F403
from base_settings import DATABASES

DATABASES["default"]["ENGINE"] = "django_tenants.postgresql_backend"
DATABASE_ROUTERS = ["django_tenants.routers.TenantSyncRouter"]
SHARED_APPS = ["django_tenants", "django.contrib.postgres", "django_leasejobs", "customers"]
TENANT_APPS = ["django.contrib.contenttypes", "modelsearch", "shop"]
INSTALLED_APPS = SHARED_APPS + TENANT_APPS
TENANT_MODEL = "customers.Customer"
TENANT_DOMAIN_MODEL = "customers.Domain"
TASKS = {"default": {"BACKEND": "django_leasejobs.backend.LeaseJobsBackend"}}
if "WITHOUT_MIDDLEWARE" not in os.environ:
    LEASEJOBS = {"MIDDLEWARE": ["django_leasejobs.contrib.tenants.TenantMiddleware"]}
