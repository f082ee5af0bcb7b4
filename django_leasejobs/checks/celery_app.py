"""Checks of the project's Celery app, if it uses this package."""

from typing import Any

from django.core import checks

from django_leasejobs import conf
from django_leasejobs.celery import source


@checks.register("leasejobs")
def check_periodic_tasks(**kwargs: Any) -> list[checks.CheckMessage]:
    """These are warnings, since Celery too starts with an entry that it cannot send."""
    _config, problems = conf.read()
    try:
        refused = {} if problems or not source.in_use() else _refused_entries()
    except Exception as error:
        text = f"Celery's tasks cannot be loaded, so none runs: {type(error).__name__}: {error}"
        return [checks.Warning(text, id="leasejobs.W075")]
    return [
        checks.Warning(f"The periodic task {name!r} will not run. {why}", id="leasejobs.W076")
        for name, why in refused.items()
    ]


def _refused_entries() -> dict[str, str]:
    from django_leasejobs.celery import app, wiring
    from django_leasejobs.celery.beat import entries

    return entries.read(app.loaded_app()).refused if wiring.runs_beat() else {}
