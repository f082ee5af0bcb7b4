"""One event for each counted failure, and no job's arguments in any event."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import sentry_sdk
from sentry_sdk.scope import add_global_event_processor

from django_leasejobs.core import logs
from django_leasejobs.core.running_job import RunningJob, running
from django_leasejobs.execution.kept_logs import secrets_of
from django_leasejobs.store.claim import Claim
from django_leasejobs.store.outcomes import Dead, Failed

Event = dict[str, Any]

# These loggers report a task's last failure, as an error.
_TASK_LOGGERS = {"django.tasks", "django_tasks"}
_FRAME = re.compile(r'^  File "(.*)", line (\d+), in (.*)\n(?:    (.*)\n)?', re.MULTILINE)


def send_failure(claim: Claim, outcome: Failed, error: BaseException) -> None:
    def describe(event: Event, hint: Event) -> Event:
        exceptions = event["exception"]["values"]
        for exception in exceptions:
            mechanism = exception.get("mechanism") or {}
            # In a group, the members have a type of their own.
            own = {} if "parent_id" in mechanism else {"type": "leasejobs"}
            exception["mechanism"] = mechanism | own | {"handled": False}
        # The job's process is gone, so another process made this error from its stack.
        if error.__traceback__ is None and (frames := _frames(outcome.error.traceback)):
            exceptions[-1]["stacktrace"] = {"frames": frames}
        return _without_variables(event)

    with sentry_sdk.new_scope() as scope:
        scope.add_event_processor(describe)
        scope.set_tag("leasejobs.dead", str(isinstance(outcome, Dead)).lower())
        if outcome.error.kind != "raised":  # Its stack and its text may be the same for any job.
            scope.fingerprint = ["{{ default }}", claim.name]
        sentry_sdk.capture_exception(error)


def _frames(stack: str) -> list[Event]:
    return [
        {
            "abs_path": path,
            "filename": path,
            "lineno": int(line),
            "function": name,
            "context_line": source,
        }
        for path, line, name, source in _FRAME.findall(stack)
    ]


@cache
def drop_repeated_events() -> None:
    """From now on, drop the events that the logging integration makes of a job's failure."""
    add_global_event_processor(_unless_repeated)


def _unless_repeated(event: Event, hint: Event | None) -> Event | None:
    if (record := (hint or {}).get("log_record")) is None:
        return event
    in_worker = hasattr(record, "job_id") or running.get() is not None
    of_a_task = in_worker and record.name in _TASK_LOGGERS
    return None if of_a_task or hasattr(record, logs.ABOUT_FAILURE) else event


def without_arguments(job: RunningJob) -> Callable[[Event, Event], Event]:
    """An event processor for all that an attempt sends, the handler's own events included."""

    def process(event: Event, hint: Event) -> Event:
        if event.get("type") == "transaction":
            for span in event.get("spans", ()):
                span["data"] = _without_parameters(span.get("data"))
            event.pop("breadcrumbs", None)  # They are of use only beside an error.
            return event
        _without_variables(event)
        mask = secrets_of(job).mask
        for exception in _values(event, "exception"):
            exception["value"] = mask(exception.get("value") or "")
        if entry := event.get("logentry"):  # The parameters are whole objects.
            event["logentry"] = {k: mask(v) for k, v in entry.items() if isinstance(v, str)}
        if message := event.get("message"):
            event["message"] = mask(str(message))
        _values(event, "breadcrumbs")[:] = [
            crumb
            | {"message": mask(str(crumb.get("message") or ""))}
            | {"data": _without_parameters(crumb.get("data"))}
            for crumb in _values(event, "breadcrumbs")
        ]
        return event

    return process


def _without_variables(event: Event) -> Event:
    """Arguments are local variables of the handler, of the frames around it and of its callees."""
    for holder in (*_values(event, "exception"), *_values(event, "threads")):
        for frame in (holder.get("stacktrace") or {}).get("frames", ()):
            frame.pop("vars", None)
    return event


def _without_parameters(data: Event | None) -> Event:
    """The statement that enqueues a job has that job's arguments as its parameters."""
    return {name: value for name, value in (data or {}).items() if name != "db.params"}


def _values(event: Event, part: str) -> list[Event]:
    found = event.get(part) or []
    values: list[Event] = found.get("values", []) if isinstance(found, dict) else found
    return values
