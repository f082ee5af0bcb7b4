"""The Django app. It connects the layers that may not import each other, and finds handlers."""

from importlib import import_module
from types import ModuleType

from django.apps import AppConfig
from django.db.models.signals import post_migrate, post_save, pre_save
from django.utils.translation import gettext_lazy as _

from . import discovery
from .celery import source as celery_source
from .worker.start import rerun


class LeaseJobsConfig(AppConfig):
    name = "django_leasejobs"
    verbose_name = _("Background jobs")
    default_auto_field = "django.db.models.BigAutoField"

    def __init__(self, app_name: str, app_module: ModuleType | None) -> None:
        super().__init__(app_name, app_module)
        rerun.before_apps_load()

    def ready(self) -> None:
        from .core import observers
        from .execution.prepare import register_workflows
        from .models.jobs import register_result_reader
        from .models.schedules import Schedule, register_editor
        from .observing.opentelemetry import OpenTelemetryObserver
        from .observing.sentry.observer import SentryObserver
        from .results import waiting
        from .schedules import after_migrate, editor, fixtures
        from .workflows.resuming import resume

        register_editor(editor)
        register_result_reader(waiting)
        register_workflows(resume)
        observers.registered[:] = [OpenTelemetryObserver(), SentryObserver()]
        post_migrate.connect(after_migrate.sync_after_migrate, sender=self)
        pre_save.connect(fixtures.replace_declared, sender=Schedule)
        post_save.connect(fixtures.set_next_run, sender=Schedule)
        import_module("django_leasejobs.checks")
        celery_source.install()
        discovery.import_handlers()
