"""What the app has added to Celery's worker: signal receivers, bootsteps and commands."""

from collections.abc import Iterator

from celery import Celery, bootsteps, signals
from celery.utils.imports import symbol_by_name
from celery.worker.control import Panel

from django_leasejobs.celery.control import Control
from django_leasejobs.celery.project_bootsteps import declared_steps, is_celerys_own

from .difference import Difference, about

_NEVER_SENT = """
    beat_embedded_init beat_init eventlet_pool_apply eventlet_pool_postshutdown
    eventlet_pool_preshutdown eventlet_pool_started task_internal_error task_rejected task_unknown
    user_preload_options worker_before_create_process""".split()  # noqa: SIM905
_SENT_DIFFERENTLY = {
    **dict.fromkeys(
        ("celeryd_init", "celeryd_after_setup", "worker_init"),
        "It is sent in each of a worker's processes. Use worker_ready for what must happen once.",
    ),
    "worker_process_init": "It is sent once in a runner, whose tasks run in several threads.",
    "worker_shutting_down": "It is sent after the worker's last task, not when the stop begins.",
    "task_received": "It is sent as the task starts, in the process that runs it.",
    "before_task_publish": "It is not sent for a task that a schedule or an operator enqueues.",
    "after_task_publish": "It is sent before the caller's transaction commits.",
}


def differences(app: Celery) -> Iterator[Difference]:
    for name in _NEVER_SENT:
        if getattr(signals, name).receivers:
            yield Difference("warning", f"signal {name}", "It has a receiver, but is never sent.")
    for name, text in _SENT_DIFFERENTLY.items():
        if getattr(signals, name).receivers:
            yield Difference("note", f"signal {name}", text)
    yield from _steps(app)
    own = (name for name, func in Panel.data.items() if not is_celerys_own(func))
    yield from about(own, "warning", "control command", "No worker answers it.")
    if not isinstance(app.control, Control):
        text = f"revoke and inspect work only if it extends {Control.__module__}.Control."
        yield Difference("warning", "control class", text)
    if any(app.user_options.values()):
        yield Difference("warning", "user_options", "runjobs does not take them.")


def _steps(app: Celery) -> Iterator[Difference]:
    for step in declared_steps(app):
        needs = [each for each in map(symbol_by_name, step.requires) if is_celerys_own(each)]
        if issubclass(step, bootsteps.ConsumerStep):
            text = "It is not run, since there is no broker to consume from."
            yield Difference("error", f"bootstep {step.name}", text)
        elif missing := [each.__name__ for each in needs if each.__name__ != "Timer"]:
            text = f"It runs without Celery's {', '.join(missing)}, which it requires."
            yield Difference("warning", f"bootstep {step.name}", text)
        else:
            text = "Its worker has only app, hostname and timer. It is made in each process."
            yield Difference("note", f"bootstep {step.name}", text)
