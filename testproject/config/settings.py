"""Settings for a site that runs on this machine only.

LEASEJOBS_DEMO_DATABASE is a PostgreSQL URL or the path of an SQLite file. The default is
db.sqlite3, beside manage.py.
"""

import os
from pathlib import Path
from typing import Any

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

BASE_DIR = Path(__file__).resolve().parent.parent


def _database(given: str) -> dict[str, Any]:
    if "://" not in given:
        return {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": Path(given).expanduser().absolute() if given else BASE_DIR / "db.sqlite3",
            "OPTIONS": {
                "init_command": "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL",
                "transaction_mode": "IMMEDIATE",
                "timeout": 20,
            },
        }
    try:
        options = conninfo_to_dict(given)
    except ProgrammingError:
        options = {}
    if not options.get("dbname"):
        raise SystemExit(
            "LEASEJOBS_DEMO_DATABASE must be a URL such as postgresql://user@localhost/demo, "
            "with the name of a database, or the path of an SQLite file."
        )
    return {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": options.pop("dbname"),
        **{key.upper(): options.pop(key, "") for key in ("host", "port", "user", "password")},
        "OPTIONS": {"connect_timeout": 5} | options,
    }


DATABASES = {"default": _database(os.environ.get("LEASEJOBS_DEMO_DATABASE", "").strip())}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_leasejobs",
    "invoicing",
]
MIDDLEWARE = [
    "django_leasejobs.middleware.HealthMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
DEBUG = True
ROOT_URLCONF = "config.urls"
SECRET_KEY = "only for the demo"
STATIC_URL = "static/"
TIME_ZONE = "UTC"
USE_TZ = True
WSGI_APPLICATION = "config.wsgi.application"
