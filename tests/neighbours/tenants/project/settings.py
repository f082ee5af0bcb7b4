import os

from base_settings import *  # noqa: F403
from base_settings import DATABASES

DATABASES["default"]["ENGINE"] = "django_tenants.postgresql_backend"
DATABASE_ROUTERS = ["django_tenants.routers.TenantSyncRouter"]
SHARED_APPS = ["django_tenants", "django.contrib.contenttypes", "customers"]
TENANT_APPS = ["shop"]
for _apps in os.environ.get("JOBS_IN", "SHARED_APPS").split():
    globals()[_apps].append("django_leasejobs")
INSTALLED_APPS = list(dict.fromkeys(SHARED_APPS + TENANT_APPS))
TENANT_MODEL = "customers.Customer"
TENANT_DOMAIN_MODEL = "customers.Domain"
# These jobs enter their tenant by hand.
SILENCED_SYSTEM_CHECKS = ["leasejobs.W050"]
