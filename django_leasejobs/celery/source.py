"""Celery's tasks as a source of handlers. Nothing of Celery is imported until a project uses it."""

import sys
from importlib.util import find_spec

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from django_leasejobs import conf
from django_leasejobs.core.handler_spec import HandlerSpec

SCHEME = "leasejobs"


def install() -> None:
    """Teach kombu our URL scheme, if the project has Celery. It has no entry point for that."""
    if conf.read().config.celery_app and not find_spec("celery"):
        raise ImproperlyConfigured(
            "LEASEJOBS['CELERY_APP'] is set, but Celery is not installed. "
            "Install django-leasejobs[celery]."
        )
    if _may_be_in_use():
        from kombu.transport import TRANSPORT_ALIASES

        TRANSPORT_ALIASES[SCHEME] = f"{__package__}.transport:Transport"
        from . import wiring

        wiring.connect()


def in_use() -> bool:
    """Whether CELERY_APP is set, or the broker of Celery's current app is ours."""
    if not (settings.configured and _may_be_in_use()):
        return False
    from . import app

    return app.is_in_use()


def _may_be_in_use() -> bool:
    url = getattr(settings, "CELERY_BROKER_URL", None)
    named = isinstance(url, str) and url.startswith(SCHEME)
    return "celery" in sys.modules or named or bool(conf.read().config.celery_app)


class CelerySource:
    def in_use(self) -> bool:
        return in_use()

    def find(self, name: str) -> HandlerSpec | None:
        if not in_use():
            return None
        from . import task_lookup

        return task_lookup.find(name)

    def names(self) -> list[str]:
        if not in_use():
            return []
        from .app import loaded_app, own_tasks

        return list(own_tasks(loaded_app()))

    def adapt(self, obj: object) -> HandlerSpec | None:
        if "celery" not in sys.modules or not hasattr(obj, "apply_async"):
            return None
        from . import task_lookup

        return task_lookup.adapt(obj)
