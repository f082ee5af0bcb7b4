from importlib import import_module
from types import ModuleType

from django.apps import AppConfig
from django.db.models.signals import post_migrate
from django.utils.module_loading import autodiscover_modules
from django.utils.translation import gettext_lazy as _

from . import conf
from .worker.start import rerun


class LeaseJobsConfig(AppConfig):
    name = "django_leasejobs"
    verbose_name = _("Background jobs")
    default_auto_field = "django.db.models.BigAutoField"

    def __init__(self, app_name: str, app_module: ModuleType | None) -> None:
        super().__init__(app_name, app_module)
        rerun.before_apps_load()

    def ready(self) -> None:
        from .models.schedules import register_editor
        from .schedules import editor, sync_rows

        register_editor(editor)
        post_migrate.connect(sync_rows.sync_after_migrate, sender=self)
        import_module("django_leasejobs.checks")
        autodiscover_modules("jobs")
        for module in conf.read()[0].imports:
            import_module(module)
