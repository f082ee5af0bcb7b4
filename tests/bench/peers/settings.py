import os
from ast import literal_eval

from tests.settings import DATABASES as _DATABASES

_OX = os.environ["PEER"] == "ox"

SECRET_KEY = "only for benchmarks"
INSTALLED_APPS = [
    "django.contrib.contenttypes",
    "django.contrib.auth",
    "django_ox" if _OX else "django_leasejobs",
    "tests.bench.peers",
]
_AGE = literal_eval(os.environ.get("CONN_MAX_AGE", "None"))
DATABASES = {"default": _DATABASES["default"] | {"CONN_MAX_AGE": _AGE}}
if _OX:
    TASKS = {"default": {"BACKEND": "django_ox.backend.OxBackend"}}
if os.environ["PEER"] == "leasejobs-celery":
    LEASEJOBS = {"CELERY_APP": "tests.bench.peers.jobs.app"}
