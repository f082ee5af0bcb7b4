"""Settings for the tests, and for the processes that they start.

LEASEJOBS_TEST_POSTGRES is a PostgreSQL URL, or "none" for SQLite; see support/plugin.py.
LEASEJOBS_TEST_SETTINGS is JSON that overrides any setting; see support/workers.py.
"""

import json
import os
import secrets

from psycopg.conninfo import conninfo_to_dict


def _database():
    url = os.environ.get("LEASEJOBS_TEST_POSTGRES") or "none"
    if url == "none":
        # Locking stays as in a new project. conftest.py gives the test database a file.
        return {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": ":memory:",
            "OPTIONS": {"init_command": "PRAGMA synchronous = OFF"},
            "TEST": {"DEPENDENCIES": []},
        }
    options = conninfo_to_dict(url)
    return {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": options.pop("dbname", "postgres"),
        **{key.upper(): options.pop(key, "") for key in ("host", "port", "user", "password")},
        "OPTIONS": options,
        # Several test runs may share one server.
        "TEST": {"NAME": f"test_leasejobs_{secrets.token_hex(4)}", "DEPENDENCIES": []},
    }


# "other" is created only for tests that ask for it: django_db(databases=["default", "other"]).
DATABASES = {"default": _database(), "other": _database()}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_leasejobs",
    "tests.testapp",
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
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
MAILERS = {"default": {"BACKEND": "django.core.mail.backends.locmem.EmailBackend"}}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
ROOT_URLCONF = "tests.urls"
SECRET_KEY = "only for tests"
STATIC_URL = "static/"
TIME_ZONE = "UTC"
USE_TZ = True

globals().update(json.loads(os.environ.get("LEASEJOBS_TEST_SETTINGS", "{}")))
