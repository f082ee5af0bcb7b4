import json
import logging
import os
from pathlib import Path

import django
import sentry_sdk
from base_settings import *  # noqa: F403
from sentry_sdk.integrations.logging import LoggingIntegration

SENT = Path(__file__).with_name("sent.jsonl")
LEASEJOBS = {"SENTRY_CHECK_INS": ["shop.nightly", "shop.broken", "shop.stuck", "År:slutt"]}
LEASEJOBS["MIDDLEWARE"] = ["shop.context.Customer"]
TASKS = {"default": {"BACKEND": "django_leasejobs.backend.LeaseJobsBackend"}}
if django.VERSION < (6, 0):
    INSTALLED_APPS += ["django_tasks"]  # noqa: F405


class FileTransport(sentry_sdk.Transport):
    def capture_envelope(self, envelope):
        for item in envelope.items:
            line = json.dumps([item.type, json.loads(item.get_bytes())]) + "\n"
            with SENT.open("ab", buffering=0) as file:
                file.write(line.encode())


sentry_sdk.init(
    dsn="",
    transport=FileTransport(),
    traces_sample_rate=1.0,
    integrations=[LoggingIntegration(event_level=logging.ERROR)],
    **json.loads(os.environ.get("SENTRY_OPTIONS", "{}")),
)
sentry_sdk.set_tag("region", "north")
