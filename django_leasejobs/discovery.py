"""Import the modules in which a project declares its handlers and schedules."""

from importlib import import_module

from django.apps import AppConfig, apps
from django.utils.module_loading import module_has_submodule

from . import conf


def import_handlers() -> None:
    """Import the `jobs` module of each app that is not in EXCLUDE_APPS, and then IMPORTS."""
    config = conf.read().config
    for app in apps.get_app_configs():
        excluded = names_of(app).intersection(config.exclude_apps)
        if not excluded and module_has_submodule(app.module, "jobs"):
            _import(
                f"{app.name}.jobs",
                f"to find the handlers of the app {app.name!r}. If that module is for something "
                f"else, leave the app out: LEASEJOBS = {{'EXCLUDE_APPS': [{app.name!r}]}}.",
            )
    for module in config.imports:
        _import(module, "because LEASEJOBS['IMPORTS'] lists it.")


def names_of(app: AppConfig) -> set[str]:
    """What EXCLUDE_APPS may call an app: its name, its label, its class or its `jobs` module."""
    return {app.name, app.label, f"{app.__module__}.{type(app).__name__}", f"{app.name}.jobs"}


def _import(module: str, reason: str) -> None:
    try:
        import_module(module)
    except Exception as error:
        # Not a new exception: Django's reloader finds the file to watch in this one's traceback.
        error.add_note(f"django-leasejobs imported {module} {reason}")
        for problem in conf.read().problems:
            error.add_note(problem)
        raise
