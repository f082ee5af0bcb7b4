"""`app.control`. The database has the answers, so no message goes to a worker."""

from collections.abc import Callable, Iterable
from typing import Any

from celery import Celery
from celery.app import control

from django_leasejobs.core.selection import in_batches
from django_leasejobs.models import Job
from django_leasejobs.store import operate

from . import revoked
from .app import has_our_broker
from .async_callers import allow_on_loop
from .inspection import QUESTIONS, Workers

_IDS_IN_A_QUERY = 500
_INSTEAD = {
    "purge": "Cancel the waiting jobs in the admin, or with actions.cancel.",
    "rate_limit": "Set rate_limit on the task, and restart the workers.",
    "time_limit": "Set time_limit on the task, and restart the workers.",
    "add_consumer": "Start a worker with --queues, or use `leasejobs resume`.",
    "cancel_consumer": "Use `leasejobs pause`, which holds for all workers.",
    "shutdown": "Send SIGTERM to the worker.",
    "revoke_by_stamped_headers": "Revoke the tasks by their ids.",
    "revoked": "The admin lists the cancelled jobs.",
    "query_task": "Use AsyncResult, or search the admin for the task's id.",
    "conf": "Use `leasejobs verify`.",
    **dict.fromkeys(("stats", "report"), "Use `leasejobs status`, or monitoring.snapshot()."),
    **dict.fromkeys(("enable_events", "disable_events"), "The admin and metrics need no events."),
    **dict.fromkeys(
        ("pool_grow", "pool_shrink", "pool_restart", "autoscale"),
        "Restart the worker, with --processes and --concurrency.",
    ),
}


class Control(control.Control):  # type: ignore[misc]
    """For an app with another broker, it does what Celery's own class does."""

    def purge(self, connection: Any = None) -> Any:
        if has_our_broker(self.app):
            raise _not_supported("purge")
        return super().purge(connection)

    discard_all = purge

    def broadcast(
        self,
        command: str,
        arguments: dict[str, Any] | None = None,
        destination: Any = None,
        connection: Any = None,
        reply: bool = False,
        timeout: float = 1.0,
        limit: int | None = None,
        callback: Callable[[Any], object] | None = None,
        **more: Any,
    ) -> Any:
        if not has_our_broker(self.app):
            given = (arguments, destination, connection, reply, timeout, limit, callback)
            return super().broadcast(command, *given, **more)
        arguments = (arguments or {}) | more
        if command == "revoke":
            _revoke(_listed(arguments["task_id"]), terminate=bool(arguments.get("terminate")))
        elif command not in QUESTIONS:
            raise _not_supported(command)
        if not reply:
            return None
        replies = _replies(self.app, command, _listed(destination or ()), limit)
        if callback:
            for each in replies:
                callback(each)
        return replies


@allow_on_loop
def _replies(app: Celery, command: str, wanted: list[str], limit: int | None) -> list[Any]:
    """What each live worker, or each of the `wanted` nodes, would reply to the command."""
    workers = Workers(app)
    nodes = [node for node in workers.by_node if not wanted or node in wanted][:limit]
    if command == "revoke":
        return [{node: {"ok": "The tasks were revoked."}} for node in nodes]
    return [{node: QUESTIONS[command](workers, workers.by_node[node], node)} for node in nodes]


@allow_on_loop
def _revoke(task_ids: list[str], *, terminate: bool) -> None:
    """Without `terminate`, an attempt that runs may finish, but no other starts."""
    for start in range(0, len(task_ids), _IDS_IN_A_QUERY):
        ids = task_ids[start : start + _IDS_IN_A_QUERY]
        jobs = Job.objects.filter(task_id__in=ids)
        for task_id in set(ids) - set(jobs.values_list("task_id", flat=True)):
            revoked.remember(task_id)
        for job_ids in in_batches(jobs.filter(finished_at=None)):
            (operate.cancel if terminate else operate.cancel_unless_running)(job_ids)


def _listed(given: Any) -> list[str]:
    many = isinstance(given, Iterable) and not isinstance(given, str)
    return [str(each) for each in (given if many else [given])]


def _not_supported(command: str) -> NotImplementedError:
    instead = _INSTEAD.get(command) or f"It has revoke, terminate, {', '.join(QUESTIONS)}."
    return NotImplementedError(
        f"The broker leasejobs:// has no control command {command!r}. {instead}"
    )
