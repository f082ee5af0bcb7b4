"""Facts that need no job to run: names, signatures, flags, routes and permissions."""

import argparse
import dataclasses
import inspect
from importlib import import_module

from django.apps import apps
from django.contrib.auth import get_permission_codename
from django.core.exceptions import FieldDoesNotExist
from django.core.management import BaseCommand, load_command_class
from django.db.models import Model
from django.dispatch import Signal
from django.urls import reverse

EXPORTS = {
    "": "job Handler Bound GiveUp Snooze once current_job CurrentJob schedule batch",
    ".actions": """replay discard cancel run_now pause resume pause_schedule resume_schedule
        run_schedule backfill cancel_batch trial_replay""",
    ".admin": "register",
    ".backend": "LeaseJobsBackend",
    ".batches": "OpenBatch BatchCounts counts",
    ".cron": "next_occurrence",
    ".exceptions": "InvalidArguments InvalidOption JobTimeout JobLost GiveUp Snooze",
    ".middleware": "HealthMiddleware",
    ".models": "Job Failure DeadLetter Schedule Occurrence Batch Trial",
    ".monitoring": "health Health snapshot Snapshot Count why Reason",
    ".signals": """job_enqueued job_started job_succeeded job_failed job_dead_lettered lease_lost
        JobInfo""",
    ".testing": "drain DrainError assert_enqueued assert_not_enqueued run_twice",
}
# Only the package makes these, so their constructors are private.
MADE_FOR_YOU = {"Handler", "Bound", "CurrentJob", "OpenBatch"}
MEMBERS = {
    ":Handler": "__call__ enqueue aenqueue enqueue_many using bind do_not_call_in_templates",
    ":Bound": "enqueue",
    ":CurrentJob": """id name queue attempt idempotency_key occurrence batch cancelled progress
        checkpoint save_checkpoint""",
    ".backend:LeaseJobsBackend": """enqueue aenqueue get_result aget_result supports_defer
        supports_priority supports_async_task supports_get_result""",
    ".batches:BatchCounts": "pending",
    ".batches:OpenBatch": "add add_many",
    ".middleware:HealthMiddleware": "prefix",
    ".models:Job": """id name queue priority args kwargs key state enqueued_at run_at started_at
        finished_at attempts failures leased_by leased_until result history duplicate""",
    ".models:Failure": "error traceback",
    ".models:DeadLetter": "job name queue error traceback",
    ".models:DeadLetter.objects": "open",
    ".models:Schedule": """name handler args kwargs queue priority cron every timezone catch_up
        overlap late_after next_run_at last_occurrence last_job declared paused retired error
        history""",
    ".models:Schedule.objects": "active overdue failing broken",
    ".models:Occurrence": "outcome first_at last_at job count",
    ".models:Batch": "state jobs",
    ".models:Trial": "state sample_job_ids released failed_job_id error",
    ".monitoring:Health": "ok failing problems narrowed",
}


def find(path):
    module, _, attributes = path.partition(":")
    found = import_module(f"django_leasejobs{module}")
    for attribute in attributes.split("."):
        found = getattr(found, attribute)
    return found


def is_literal(value):
    return value is None or value == () or isinstance(value, bool | int | float | str)


def signature(function):
    """As `def f(a, b=1)`, with no annotations, and `...` for a default that is not a literal."""
    parameters = [
        each.replace(
            annotation=each.empty,
            default=each.default if each.default is each.empty or is_literal(each.default) else ...,
        )
        for each in inspect.signature(function).parameters.values()
    ]
    kind = "async def" if inspect.iscoroutinefunction(function) else "def"
    return f"{kind} f{inspect.Signature(parameters)}"


def exports():
    for module, names in EXPORTS.items():
        for name in names.split():
            path, value = f"django_leasejobs{module}.{name}", find(f"{module}:{name}")
            if inspect.isclass(value):
                yield f"name {path}", "class"
                yield from class_facts(path, value)
            else:
                yield f"name {path}", "signal" if isinstance(value, Signal) else signature(value)


def class_facts(path, cls):
    if path.rpartition(".")[2] in MADE_FOR_YOU:
        return
    for base in (Exception, TypeError, ValueError, AssertionError, TimeoutError, Model):
        if issubclass(cls, base):
            yield f"base {path} {base.__name__}", True
    if inspect.isfunction(cls.__init__) and not issubclass(cls, Model):
        yield f"constructor {path}", signature(cls.__init__)
    if dataclasses.is_dataclass(cls):
        for field in dataclasses.fields(cls):
            yield f"member {path}.{field.name}", "attribute"


def members():
    for path, names in MEMBERS.items():
        for name in names.split():
            yield (
                f"member django_leasejobs{path.replace(':', '.')}.{name}",
                member(find(path), name),
            )


def member(owner, name):
    if inspect.isclass(owner) and issubclass(owner, Model):
        try:
            owner._meta.get_field(name)
        except FieldDoesNotExist:
            pass
        else:
            return "model field"
    if dataclasses.is_dataclass(owner) and name in {f.name for f in dataclasses.fields(owner)}:
        return "attribute"
    value = getattr(owner, name)
    if inspect.isroutine(value):
        return signature(value)
    return repr(value) if is_literal(value) else "attribute"


def flags():
    for name in ("runjobs", "leasejobs"):
        parser = load_command_class("django_leasejobs", name).create_parser("", name)
        yield from parser_facts(name, parser)


def parser_facts(command, parser):
    from_django = {action.dest for action in BaseCommand().create_parser("", "")._actions}
    actions = [action for action in parser._actions if action.dest not in from_django]
    # Python 3.11 calls a positional with nargs="*" required, although it may be left out.
    required = [action.dest for action in actions if action.required and action.nargs != "*"]
    yield f"required by {command}", required
    for action in actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, subparser in action.choices.items():
                yield from parser_facts(f"{command} {name}", subparser)
            continue
        # `dest` is the keyword for call_command.
        facts = {name: getattr(action, name) for name in ("dest", "nargs", "default", "const")}
        for flag in action.option_strings or [action.dest.upper()]:
            yield f"flag {command} {flag}", facts


def routes():
    for name in ("leasejobs:health", "leasejobs:live", "leasejobs:metrics"):
        yield f"route {name}", reverse(name)


def permissions():
    for model in apps.get_app_config("django_leasejobs").get_models():
        meta = model._meta
        codenames = [get_permission_codename(action, meta) for action in meta.default_permissions]
        for codename in (*codenames, *dict(meta.permissions)):
            yield f"permission {meta.app_label}.{codename}", meta.model_name
