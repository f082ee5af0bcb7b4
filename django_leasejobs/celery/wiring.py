"""Connecting beat, control and lifecycle. Each is imported when it is first needed."""

from typing import TYPE_CHECKING

from celery import Celery, _state

from django_leasejobs import conf
from django_leasejobs.core import logs, runner_hooks, worker_services
from django_leasejobs.core.runner_hooks import Hook
from django_leasejobs.schedules import declarations
from django_leasejobs.schedules.validation import Values

from . import app

if TYPE_CHECKING:
    from .lifecycle import Lifecycle

CONTROL = f"{__package__}.control:Control"
_CELERYS_CONTROL = "celery.app.control:Control"


def connect() -> None:
    """The app may not be configured yet, so each part looks at it only when it is called."""
    _replace_control()
    if _schedules not in declarations.sources:
        declarations.sources.append(_schedules)
        runner_hooks.at_start.append(Hook(_start_runner, in_tests=False))
        runner_hooks.at_end.append(Hook(_end_runner, in_tests=False))
        worker_services.registered.append(_Service())


def _replace_control() -> None:
    """An app copies the class's `control_cls` when it is made, which is often before this."""
    Celery.control_cls = CONTROL
    for each in _state._get_active_apps():
        if each.control_cls == _CELERYS_CONTROL:
            each.control_cls = CONTROL
            vars(each).pop("control", None)


def runs_beat() -> bool:
    """With another broker, Celery's own beat has the periodic tasks."""
    config, problems = conf.read()
    return config.celery_beat and not problems and app.has_our_broker(app.get_app())


def _schedules() -> list[Values]:
    from .beat import entries

    try:
        return entries.read(app.loaded_app()).schedules if runs_beat() else []
    except Exception as error:  # `migrate` must work without them. The system check says more.
        logs.logger.debug("Celery's periodic tasks cannot be read: %r", error)
        return []


def _lifecycle() -> "Lifecycle | None":
    if not app.is_in_use():
        return None
    from .lifecycle import of_this_process

    return of_this_process


def _start_runner() -> None:
    if lifecycle := _lifecycle():
        lifecycle.start_runner()


def _end_runner() -> None:
    if lifecycle := _lifecycle():
        lifecycle.end_runner()


class _Service:
    def start(self) -> None:
        if lifecycle := _lifecycle():
            lifecycle.start()

    def stop(self) -> None:
        if lifecycle := _lifecycle():
            lifecycle.stop()
