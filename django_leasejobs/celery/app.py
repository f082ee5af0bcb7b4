"""Finding the project's Celery app, and importing its tasks."""

import threading
from functools import cache
from weakref import WeakSet

from celery import Celery, Task, current_app, signals
from celery.app.utils import find_app
from celery.fixups.django import DjangoFixup
from django.core.exceptions import ImproperlyConfigured
from kombu import pools

from django_leasejobs import conf

# Threads that each hold a producer and wait for a second, as a nested canvas does, would deadlock
# in Celery's pool of 10. Ours hold no connection, so a large pool is free.
_PRODUCERS = 4096
_loaded: WeakSet[Celery] = WeakSet()
_loading = threading.RLock()


def get_app() -> Celery:
    path = conf.config().celery_app
    return _named(path) if path else current_app._get_current_object()


def is_in_use() -> bool:
    return bool(conf.config().celery_app) or has_our_broker(get_app())


def has_our_broker(app: Celery) -> bool:
    return str(app.conf.broker_write_url).startswith("leasejobs:")


def has_other_backend(app: Celery) -> bool:
    """Whether the app has a result backend that is not ours."""
    return not str(app.conf.result_backend or "leasejobs").startswith("leasejobs")


def loaded_app() -> Celery:
    """The app with all its tasks, as Celery's worker has it."""
    app = get_app()
    with _loading:
        if app not in _loaded:
            _disconnect_fixups(app)
            app.loader.import_default_modules()
            app.finalize(auto=True)
            if has_our_broker(app) and app.pool.limit:
                pools.set_limit(_PRODUCERS)
            app.set_default()  # Every thread's current app.
            _loaded.add(app)
    return app


def own_tasks(app: Celery) -> dict[str, Task]:
    """The app's tasks by name, without those that are built into Celery."""
    return {name: task for name, task in app.tasks.items() if not name.startswith("celery.")}


@cache
def _named(path: str) -> Celery:
    try:
        app = find_app(path)
    except (ImportError, AttributeError) as error:
        raise ImproperlyConfigured(
            f"LEASEJOBS['CELERY_APP'] is {path!r}, which cannot be imported: {error}"
        ) from error
    if not isinstance(app, Celery):
        raise ImproperlyConfigured(
            f"LEASEJOBS['CELERY_APP'] is {path!r}, which is a {type(app).__name__} and not a "
            "Celery app. Give what you pass to `celery -A`."
        )
    return app


def _disconnect_fixups(app: Celery) -> None:
    """Celery's Django fixups would set Django up again, and close connections around tasks."""
    for fixup in app._fixups:
        if isinstance(fixup, DjangoFixup):
            for sender in (app, None):
                signals.import_modules.disconnect(fixup.on_import_modules, sender=sender)
            uid = getattr(fixup, "_worker_init_uid", None)
            signals.worker_init.disconnect(fixup.on_worker_init, dispatch_uid=uid)
