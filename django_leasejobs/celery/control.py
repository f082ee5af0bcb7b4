"""`app.control`. The database has the answers, so no message goes to a worker."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from celery import Celery
from celery.app import control
from django.db.models import QuerySet

from django_leasejobs.core.selection import in_batches
from django_leasejobs.db import clock
from django_leasejobs.models import Job, Worker
from django_leasejobs.store import operate

from . import revoked
from .app import has_our_broker, loaded_app, own_tasks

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
            revoke(_listed(arguments["task_id"]), terminate=bool(arguments.get("terminate")))
        elif command not in _QUESTIONS:
            raise _not_supported(command)
        if not reply:
            return None
        workers, wanted = Workers(self.app), _listed(destination or ())
        nodes = [node for node in workers.by_node if not wanted or node in wanted][:limit]
        answer = _QUESTIONS.get(command, lambda *_: {"ok": "The tasks were revoked."})
        replies = [{node: answer(workers, workers.by_node[node], node)} for node in nodes]
        if callback:
            for each in replies:
                callback(each)
        return replies


def revoke(task_ids: list[str], *, terminate: bool) -> None:
    """Without `terminate`, an attempt that runs may finish, but no other starts."""
    for start in range(0, len(task_ids), 500):
        ids = task_ids[start : start + 500]
        jobs = Job.objects.filter(task_id__in=ids)
        for task_id in set(ids) - set(jobs.values_list("task_id", flat=True)):
            revoked.remember(task_id)
        for batch in in_batches(jobs.filter(finished_at=None)):
            (operate.cancel if terminate else operate.cancel_unless_running)(batch)


class Workers:
    """The live workers, under names like Celery's."""

    def __init__(self, app: Celery) -> None:
        self._app, self._now = app, clock()
        self.by_node: dict[str, Worker] = {}
        live = Worker.objects.filter(expires_at__gt=self._now, stopped_at=None)
        for worker in live.defer("handlers", "schedules").order_by("started_at", "pk"):
            node = f"celery@{worker.host}"
            if node in self.by_node:
                node = f"celery{worker.pk}@{worker.host}"
            self.by_node[node] = worker

    def ping(self, worker: Worker, node: str) -> dict[str, str]:
        return {"ok": "pong"}

    def registered(self, worker: Worker, node: str) -> list[str]:
        return sorted(own_tasks(loaded_app()))

    def active(self, worker: Worker, node: str) -> list[dict[str, Any]]:
        held = self._tasks(Job.objects.filter(state="leased", leased_by=worker.name))
        return [_request(job, node) | {"worker_pid": worker.pid} for job in held]

    def reserved(self, worker: Worker, node: str) -> list[dict[str, Any]]:
        """A prefetched job is leased, so it counts as active."""
        return []

    def scheduled(self, worker: Worker, node: str) -> list[dict[str, Any]]:
        """Such a job belongs to no worker. It is listed once, for the first that could run it."""
        return [
            {
                "eta": job.run_at.isoformat(),
                "priority": job.priority,
                "request": _request(job, node),
            }
            for job in self._scheduled
            if next((w for w in self.by_node.values() if _serves(w, job.queue)), None) is worker
        ]

    def active_queues(self, worker: Worker, node: str) -> list[dict[str, Any]]:
        names = worker.queues or self._app.amqp.queues
        return [{"name": name, "routing_key": name} for name in names]

    @cached_property
    def _scheduled(self) -> list[Job]:
        return self._tasks(Job.objects.filter(state="scheduled", run_at__gt=self._now))

    def _tasks(self, jobs: QuerySet[Job]) -> list[Job]:
        tasks = jobs.filter(name__in=list(loaded_app().tasks))
        return list(tasks.defer("result", "checkpoint", "meta").order_by("run_at", "pk"))


_QUESTIONS = {
    name: getattr(Workers, name)
    for name in ("ping", "registered", "active", "reserved", "scheduled", "active_queues")
}


def _serves(worker: Worker, queue: str) -> bool:
    return worker.queues is None or queue in worker.queues


def _request(job: Job, node: str) -> dict[str, Any]:
    running = job.state == "leased" and job.started_at is not None
    return {
        "id": job.task_id,
        "name": job.name,
        "type": job.name,
        "args": job.args,
        "kwargs": job.kwargs,
        "hostname": node,
        "time_start": job.started_at.timestamp() if running and job.started_at else None,
        "acknowledged": False,
        "delivery_info": {"exchange": "", "routing_key": job.queue, "priority": job.priority},
        "worker_pid": None,
    }


def _listed(given: Any) -> list[str]:
    many = isinstance(given, Iterable) and not isinstance(given, str)
    return [str(each) for each in (given if many else [given])]


def _not_supported(command: str) -> NotImplementedError:
    instead = _INSTEAD.get(command) or f"It has revoke, terminate, {', '.join(_QUESTIONS)}."
    return NotImplementedError(
        f"The broker leasejobs:// has no control command {command!r}. {instead}"
    )
