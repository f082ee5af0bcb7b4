"""Which of the project's bootsteps can run here, and in what order."""

from typing import Any

from celery import Celery, bootsteps
from celery.utils.graph import DependencyGraph
from celery.utils.imports import symbol_by_name


def declared_steps(app: Celery) -> list[Any]:
    steps = {symbol_by_name(step) for part in ("worker", "consumer") for step in app.steps[part]}
    return sorted(steps, key=str)


def usable_steps(app: Celery) -> list[Any]:
    """The project's bootsteps, each after those that it requires. Celery's own are left out."""
    graph, pending = DependencyGraph(), declared_steps(app)
    for step in pending:
        if step not in graph.adjacent and not is_celerys_own(step):
            graph.add_arc(step)
            for required in map(symbol_by_name, step.requires):
                if not is_celerys_own(required):
                    graph.add_edge(step, required)
                    pending.append(required)
    return [step for step in graph.topsort() if not issubclass(step, bootsteps.ConsumerStep)]


def is_celerys_own(obj: object) -> bool:
    return obj.__module__.startswith("celery.")
