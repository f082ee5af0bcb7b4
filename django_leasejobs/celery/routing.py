"""From a message's exchange, routing key and priority to a job's queue and priority."""

import re

from celery import Celery

from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.values.text import clean_name, shown

_HIGHEST = 100


def queue_of(app: Celery, task: str, exchange: str, routing_key: str) -> str:
    """The one queue that a broker would deliver to."""
    if not exchange:
        return clean_name(routing_key, f"{task}: queue")
    bound = {
        queue.name: binding.exchange.type
        for queue in app.amqp.queues.values()
        for binding in (queue, *queue.bindings)
        if binding.exchange
        and binding.exchange.name == exchange
        and _matches(binding.exchange.type, binding.routing_key or "", routing_key or "")
    }
    if "fanout" in bound.values():
        problem = "broadcasts, and a job runs in one worker"
    elif len(bound) == 1:
        return clean_name(next(iter(bound)), f"{task}: queue")
    else:
        problem = f"leads to {len(bound)} of task_queues, and a job is in exactly one queue"
    raise InvalidOption(
        f"{task}: the exchange {exchange!r} with the routing key {routing_key!r} {problem}. "
        "Route the task by queue."
    )


def priority_of(app: Celery, task: str, priority: object) -> int:
    """A higher number goes first, as on RabbitMQ, unless the project asks for Redis's order."""
    try:
        number = int(priority or 0)  # type: ignore[call-overload]
    except (TypeError, ValueError):
        raise InvalidOption(f"{task}: priority must be a number, not {shown(priority)}.") from None
    if number and app.conf.broker_transport_options.get("lowest_priority_first"):
        number = -number
    return int(max(-_HIGHEST, min(number, _HIGHEST)))


def _matches(kind: str, pattern: str, key: str) -> bool:
    if kind != "topic":
        return kind == "fanout" or pattern == key
    words = {"*": r"\.[^.]*", "#": r"(\..*)?"}
    regex = "".join(words.get(word, re.escape(f".{word}")) for word in pattern.split("."))
    return re.fullmatch(regex, f".{key}") is not None
