import json
import os

_address = json.loads(os.environ["NEIGHBOUR_DATABASE"])
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": _address.pop("dbname"),
        **{key.upper(): _address.pop(key, "") for key in ("host", "port", "user", "password")},
        "OPTIONS": _address,
    }
}
ALLOWED_HOSTS = ["*"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
INSTALLED_APPS = ["django.contrib.contenttypes", "django.contrib.auth", "django_leasejobs", "shop"]
SECRET_KEY = "only for tests"
TIME_ZONE = "UTC"
