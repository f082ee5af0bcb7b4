"""The answers to `app.control.inspect()`, read from the tables of workers and jobs."""

from functools import cached_property
from typing import Any

from celery import Celery
from django.db.models import QuerySet

from django_leasejobs.db import clock
from django_leasejobs.models import Job, Worker

from .app import loaded_app, own_tasks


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
        """A scheduled job has no worker. It is listed once, for the first that could run it."""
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


#: The commands of `inspect()` that have an answer, each with the method that gives it.
QUESTIONS = {
    name: getattr(Workers, name)
    for name in ("ping", "registered", "active", "reserved", "scheduled", "active_queues")
}


def _serves(worker: Worker, queue: str) -> bool:
    return worker.queues is None or queue in worker.queues


def _request(job: Job, node: str) -> dict[str, Any]:
    started_at = job.started_at if job.state == "leased" else None
    return {
        "id": job.task_id,
        "name": job.name,
        "type": job.name,
        "args": job.args,
        "kwargs": job.kwargs,
        "hostname": node,
        "time_start": started_at.timestamp() if started_at else None,
        "acknowledged": False,
        "delivery_info": {"exchange": "", "routing_key": job.queue, "priority": job.priority},
        "worker_pid": None,
    }
