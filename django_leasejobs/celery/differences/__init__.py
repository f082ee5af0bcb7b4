"""What works differently here, or not at all, in the project's Celery app. `verify` prints it."""

from django_leasejobs.celery.app import loaded_app

from . import periodic, settings, tasks, worker
from .difference import Difference

__all__ = ["Difference", "of_project"]

_ORDER = ("error", "warning", "note")


def of_project() -> list[Difference]:
    try:
        app = loaded_app()
    except Exception as error:
        text = f"They cannot be loaded. {type(error).__name__}: {error}"
        return [Difference("error", "tasks", text)]
    found = [each for part in (settings, tasks, periodic, worker) for each in part.differences(app)]
    return sorted(found, key=lambda each: _ORDER.index(each.level))
