"""`leasejobs steps`, `send` and `wake`: look at a workflow, and move it on."""

from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError, OutputWrapper

from django_leasejobs import actions
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import Job, Step, Wait
from django_leasejobs.monitoring.children import count_children
from django_leasejobs.monitoring.why_workflow import scope_of_event
from django_leasejobs.values.durations import format_instant
from django_leasejobs.values.scopes import scoped
from django_leasejobs.values.text import clean_key, clean_scope, one_line
from django_leasejobs.values.typed_text import read_word

from .argument_types import job_id, job_ids, seconds
from .output import counted, listed_ids, safe_line, table, write_json

_MAX_SCOPES = 5
_FACTS = ("label", "kind", "state", "abandoned", "attempts", "error")
_TIMES = ("started_at", "finished_at", "until")


def add_send_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("event", metavar="EVENT", help="such as approved:42")
    add("data", nargs="?", metavar="DATA", help="""JSON, such as '{"by": "ann"}', or a text""")
    add("--scope", help="a tenant, as middleware names it")
    add("--keep", type=seconds, metavar="DURATION", help="how long it is stored (90d)")


def add_wake_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("ids", nargs="+", type=job_ids, metavar="ID", help="ids of sleeping jobs")


def add_steps_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", type=job_id, metavar="ID")


def send(options: dict[str, Any], out: OutputWrapper) -> None:
    event = clean_key(options["event"].strip(), "The event")
    scope = None if options["scope"] is None else clean_scope(options["scope"].strip(), "--scope")
    keep = {} if options["keep"] is None else {"keep": options["keep"]}
    try:
        data = None if options["data"] is None else read_word(options["data"], Any)
    except ValueError as error:
        raise InvalidOption(f"DATA {error}") from None
    waiting = Wait.objects.filter(event__stored=scoped(scope, event), arrived=False).count()
    if not actions.send_event(event, data, scope=scope, **keep):
        text = f"{event} was sent before, and the first send stays. Nothing was changed."
    elif waiting:
        text = f"Sent {event}. {counted(waiting, 'job')} waited for it."
    else:
        text = f"Sent {event}. No job waits for it yet.{_other_scopes(event, scope)}"
    out.write(safe_line(text))


def _other_scopes(event: str, scope: str | None) -> str:
    """A hint for an operator who forgot --scope, or gave a wrong one."""
    names = Wait.objects.filter(event=event, arrived=False).values_list("event", flat=True)
    scopes = {scope_of_event(name) for name in names[:_MAX_SCOPES]}
    flags = sorted(f"use --scope {x}" if x else "leave out --scope" for x in scopes - {scope})
    return f" Jobs of other scopes do. To reach them, {', or '.join(flags)}." if flags else ""


def wake(options: dict[str, Any], out: OutputWrapper) -> None:
    ids = options["ids"]
    sleeps = Step.objects.filter(job_id__in=ids, job__finished_at=None, kind="sleep")
    if awake := ids.difference(sleeps.filter(state="waiting").values_list("job_id", flat=True)):
        raise CommandError(
            f"No sleep to end for {listed_ids(awake)}, so nothing was changed. "
            "`leasejobs why ID` says what a job waits for."
        )
    count = actions.end_sleep(Job.objects.filter(pk__in=ids))
    out.write(f"Ended the sleep of {counted(count, 'job')}.")


def list_steps(options: dict[str, Any], out: OutputWrapper) -> None:
    if (job := Job.objects.only("state", "workflow").filter(pk=options["id"]).first()) is None:
        raise CommandError(f"There is no job #{options['id']}. It may have been pruned.")
    steps = list(job.steps.defer("args", "kwargs", "result", "traceback").order_by("position"))
    if options["json"]:
        write_json(out, _steps_json(steps))
    else:
        out.write(_steps_text(steps))


def _steps_json(steps: list[Step]) -> list[dict[str, object]]:
    return [{name: getattr(step, name) for name in (*_FACTS, *_TIMES)} for step in steps]


def _steps_text(steps: list[Step]) -> str:
    rows = [
        (
            step.label, step.kind, "not finished" if step.abandoned else step.get_state_display(),
            step.attempts if step.kind in {"step", "undo"} else "-",
            format_instant(step.started_at), _note(step),
        )
        for step in steps
    ]  # fmt: skip
    if not rows:
        return "It has no step on record."
    return "\n".join(table("STEP,KIND,STATE,ATTEMPTS>,BEGAN,", rows))


def _note(step: Step) -> str:
    if step.kind == "gather" and (counts := count_children(step)):
        dead = f", {counts.dead:,} dead" if counts.dead else ""
        return f"{counts.done:,} of {counts.total:,} done{dead}"
    if step.state == "waiting" and not step.abandoned:
        return f"until {format_instant(step.until)}" if step.until else "no timeout"
    return one_line(step.error or "", 120) if step.state in {"failed", "retrying"} else ""
