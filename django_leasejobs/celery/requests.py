"""A task's `self.request`, from its stored message."""

import socket
import uuid
from typing import Any

from celery import Task
from celery.app.task import Context

from django_leasejobs.store.claim import Claim

from .messages import Call, Message

HOSTNAME = f"celery@{socket.gethostname()}"
_NAMESPACE = uuid.UUID("5f0c7e1a-8a3b-4c52-b1d6-6c656173656a")
_CELERYS_HEADERS = {*vars(Context), "lang", "task", "argsrepr", "kwargsrepr", "compression"}


def derived_id(claim: Claim) -> str:
    """The task id of a job that Celery did not publish. Each attempt derives the same."""
    return str(uuid.uuid5(_NAMESPACE, f"{claim.id} {round(claim.enqueued_at * 1e3)}"))


def build(
    task: Task,
    message: Message,
    call: Call,
    *,
    task_id: str,
    queue: str,
    failures: int,
    redelivered: bool,
) -> Context:
    headers = message.get("headers", {})
    properties = message.get("properties", {})
    delivery = message.get("delivery") or {"exchange": "", "routing_key": queue, "priority": None}
    hard, soft = headers.get("timelimit") or (task.time_limit, task.soft_time_limit)
    values: dict[str, Any] = {
        "task": task.name,
        "root_id": task_id,
        "ignore_result": task.ignore_result,
        **headers,
        **call.embed,
        "id": task_id,
        "args": call.args,
        "kwargs": call.kwargs,
        "retries": headers.get("retries", 0) + failures,
        "timelimit": [hard, soft],
        "time_limit": hard,
        "soft_time_limit": soft,
        "headers": {key: headers[key] for key in headers.keys() - _CELERYS_HEADERS} or None,
        "properties": properties,
        "reply_to": properties.get("reply_to"),
        "correlation_id": properties.get("correlation_id", task_id),
        "delivery_info": delivery | {"redelivered": redelivered},
        "hostname": HOSTNAME,
        "called_directly": False,
    }
    request = Context.__new__(Context)  # Its __init__ would spend longer on finding the headers.
    vars(request).update(values)
    return request
