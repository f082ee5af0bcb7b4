from base_settings import *  # noqa: F403
from base_settings import INSTALLED_APPS

INSTALLED_APPS += [
    "django.contrib.postgres",
    "django.contrib.staticfiles",
    "taggit",
    "wagtail",
    "wagtail.admin",
    "wagtail.documents",
    "wagtail.search",
    "wagtail.users",
]
MEDIA_ROOT = "media"
STATIC_URL = "static/"
TASKS = {"default": {"BACKEND": "django_leasejobs.backend.LeaseJobsBackend"}}
WAGTAILADMIN_BASE_URL = "http://localhost"
