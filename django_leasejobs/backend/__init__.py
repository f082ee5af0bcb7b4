"""The backend for django.tasks: a task is enqueued as a job, and `runjobs` runs it."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .tasks_backend import LeaseJobsBackend

__all__ = ["LeaseJobsBackend"]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    # Imported on first use, because before Django 6.0 it needs the optional django-tasks.
    if name != "LeaseJobsBackend":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .tasks_backend import LeaseJobsBackend

    return LeaseJobsBackend
