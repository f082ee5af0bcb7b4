"""Checks of the project's settings, schedules, models and commands."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.core import checks
from django.core.management import get_commands

from django_leasejobs import conf, discovery
from django_leasejobs.cron import warning_about
from django_leasejobs.schedules import declarations
from django_leasejobs.values.text import suggestion


@checks.register("leasejobs")
def check_project(**kwargs: Any) -> list[checks.CheckMessage]:
    return [*_settings_and_schedules(), *_relations(), *_command()]


def _settings_and_schedules() -> list[checks.CheckMessage]:
    _config, problems = conf.read()
    if problems:
        return [checks.Error(problem, id="leasejobs.E001") for problem in problems]
    _schedules, problems = declarations.validated()
    return [checks.Error(problem, id="leasejobs.E005") for problem in problems]


def _relations() -> Iterator[checks.CheckMessage]:
    ours = apps.get_app_config("django_leasejobs")
    for model in apps.get_models(include_auto_created=True):
        for field in () if model._meta.app_config is ours else model._meta.local_fields:
            target = getattr(field.related_model, "_meta", None)
            pruned = target and target.app_config is ours and target.model_name != "schedule"
            if pruned and getattr(field, "db_constraint", False):
                yield checks.Error(
                    "Workers prune the rows that this foreign key points at, which it would block.",
                    hint="Store the id in a BigIntegerField, or set db_constraint=False.",
                    obj=field,
                    id="leasejobs.E006",
                )


def _command() -> Iterator[checks.CheckMessage]:
    if (owner := get_commands().get("runjobs")) not in {"django_leasejobs", None}:
        yield checks.Warning(
            f"`manage.py runjobs` runs the command of {owner}, not the worker.",
            hint=f"Use `manage.py leasejobs run`, or list django_leasejobs before {owner}.",
            id="leasejobs.W002",
        )


@checks.register("leasejobs")
def check_likely_mistakes(**kwargs: Any) -> list[checks.CheckMessage]:
    """Warn of schedules and settings that are valid, but probably not what was meant."""
    return [*_both_day_fields(), *_excluded_apps()]


def _both_day_fields() -> Iterator[checks.CheckMessage]:
    for name, cron in declarations.declared_crons().items():
        if warning := warning_about(cron):
            yield checks.Warning(f"Schedule {name!r}: {warning}", id="leasejobs.W040")


def _excluded_apps() -> Iterator[checks.CheckMessage]:
    known = {name for app in apps.get_app_configs() for name in discovery.names_of(app)}
    config, _problems = conf.read()
    for name in config.exclude_apps:
        if name not in known:
            yield checks.Warning(
                f"LEASEJOBS['EXCLUDE_APPS'] lists {name!r}, which is not an installed app."
                + suggestion(name, known),
                id="leasejobs.W041",
            )
