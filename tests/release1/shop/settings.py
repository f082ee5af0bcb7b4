"""SHOP_SETTINGS is JSON that gives the databases, and may replace any setting."""

import json
import os

ALLOWED_HOSTS = ["testserver"]
INSTALLED_APPS = ["django_leasejobs", "shop"]
# The dumps grow old, so nothing in them may be pruned for its age.
LEASEJOBS = {"KEEP": None, "POLL": 0.1, "TOKEN": "token"}
ROOT_URLCONF = "shop.urls"
SECRET_KEY = "only for tests"
TASKS = {
    "default": {"BACKEND": "django_leasejobs.backend.LeaseJobsBackend", "QUEUES": []},
    "patient": {
        "BACKEND": "django_leasejobs.backend.LeaseJobsBackend",
        "OPTIONS": {"MAX_ATTEMPTS": 3, "BACKOFF": 3600, "TIMEOUT": 600},
    },
}
TIME_ZONE = "UTC"
USE_TZ = True

# True while release 1 writes the dumps. Several handlers then fail, crash or hang.
BROKEN = False

globals().update(json.loads(os.environ["SHOP_SETTINGS"]))
