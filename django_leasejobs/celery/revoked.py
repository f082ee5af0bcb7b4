"""Tasks that are revoked before they have a job, such as the later steps of a chain."""

from celery import states

from django_leasejobs.store import celery_states

from .attempt import failure_cause

_PREFIX = "revoked:"


def remember(task_id: str) -> None:
    """Have the task cancelled when the task before it enqueues it."""
    cause = failure_cause.get()
    celery_states.write(_PREFIX + task_id, states.REVOKED, "", final=True, cause=cause)


def is_remembered(task_id: str) -> bool:
    [(_, stored)] = celery_states.read([f"{_PREFIX}{task_id}"]).values()
    return stored is not None
