"""`leasejobs replay` and `discard`: select dead letters, then act on them or list their causes."""

from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.core.management.base import CommandError, OutputWrapper
from django.db.models import Count, Max, Min, Q, QuerySet

from django_leasejobs import actions
from django_leasejobs.batches import outlook
from django_leasejobs.core import registry
from django_leasejobs.core.options import whole_number
from django_leasejobs.core.selection import in_batches
from django_leasejobs.core.typed_calls import only_handler
from django_leasejobs.db import clock
from django_leasejobs.deadletters import rewinds
from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.monitoring import queue_names
from django_leasejobs.values.durations import exactly, format_instant
from django_leasejobs.values.text import (
    clean_name,
    clean_scope,
    one_line,
    read_queues,
    split_names,
    suggestion,
)
from django_leasejobs.values.typed_names import names_ending_in, queue_meant

from .argument_types import job_ids, moment, seconds
from .output import counted, listed_ids, safe_line, table, warn

_SELECTORS = ("cause", "handler", "queue", "scope", "since", "until", "all")
_MAX_CAUSES = 50
_CLEAR_LINE = "\x1b[K"


def add_ids(parser: ArgumentParser, nargs: str) -> None:
    parser.add_argument("ids", nargs=nargs, type=job_ids, metavar="ID", help="ids of dead jobs")


def add_arguments(parser: ArgumentParser) -> None:
    add_ids(parser, "*")
    add = parser.add_argument
    add("--cause", action="append", help="a cause as --dry-run shows it, or an exception's name")
    add("--handler", action="append", metavar="NAME", help="a handler's name or alias")
    add("--queue", action="append", metavar="NAME")
    add("--scope", action="append", help="a tenant, as middleware names it")
    add("--since", type=moment, metavar="TIME", help="died at or after: 2h, or 2027-01-31")
    add("--until", type=moment, metavar="TIME", help="died before")
    add("--all", action="store_true", help="every open dead letter")
    add("--limit", type=int, metavar="N", help="only the first N")
    add("--spread", type=seconds, default=0.0, metavar="DURATION", help="such as 10m")
    add("--trial", type=int, metavar="N", help="replay N, and the rest only if those succeed")
    add("--from-step", metavar="STEP", help="go back to this step, as `leasejobs steps` names it")
    add("--dry-run", action="store_true", help="list the causes, and replay nothing")


def replay(options: dict[str, Any], out: OutputWrapper, progress: OutputWrapper) -> None:
    selects = options["ids"] or any(options[name] not in (None, False, []) for name in _SELECTORS)
    if not (selects or options["dry_run"]):
        raise CommandError(
            "Say what to replay: ids, --cause, --handler, --queue, --scope, --since, --until "
            "or --all. --dry-run lists what there is.",
            returncode=2,
        )
    limit = None if options["limit"] is None else whole_number(options["limit"], "--limit")
    sample = None if options["trial"] is None else whole_number(options["trial"], "--trial")
    if sample and (limit or options["spread"]):
        raise CommandError("--trial cannot go with --limit or --spread.", returncode=2)
    if sample and options["from_step"] is not None:
        raise CommandError("--trial cannot go with --from-step.", returncode=2)
    letters = _select_letters(options)
    total = letters[:limit].count()
    if not total:
        out.write(safe_line(f"No open dead letter matches.{_what_is_open(options)}"))
    elif options["dry_run"]:
        _dry_run(letters if limit is None else _oldest(letters, total), options["from_step"], out)
        out.write(f"Would replay {counted(total, 'job')}.")
    elif sample:
        if trial := actions.trial_replay(letters, sample):
            out.write(f"Trial #{trial.pk} has begun. Workers replay the rest if its jobs succeed.")
        else:
            out.write("Another trial holds these dead letters already.")
    else:
        spread, step = options["spread"], options["from_step"]
        with _progress_line(progress, total, quiet=not options["verbosity"]) as report:
            count = actions.replay(
                letters, limit=limit, spread=spread, progress=report, from_step=step
            )
        over = f", due over {exactly(spread)}" if spread else ""
        out.write(f"Replayed {counted(count, 'job')}{over}.")


def _oldest(letters: QuerySet[DeadLetter], count: int) -> QuerySet[DeadLetter]:
    """Not a slice, which could not be filtered or grouped."""
    last = letters.order_by("pk").values_list("pk", flat=True)[count - 1]
    return letters.filter(pk__lte=last)


def _dry_run(letters: QuerySet[DeadLetter], from_step: str | None, out: OutputWrapper) -> None:
    if from_step is not None:  # Fail as the replay would, if a job lacks that step.
        rewinds.plan(list(in_batches(letters, None)), from_step)
    out.write("\n".join(_causes_table(letters)))


@contextmanager
def _progress_line(
    out: OutputWrapper, total: int, *, quiet: bool
) -> Iterator[Callable[[int], None]]:
    """Yield a function that reports a count. A terminal's line is redrawn, and then cleared."""

    def report(count: int) -> None:
        if not quiet and count < total:
            out.write(f"Replayed {count:,} of {total:,}", str, "\r" if out.isatty() else "\n")
            out.flush()

    yield report
    if out.isatty():
        out.write(_CLEAR_LINE, str, "")
        out.flush()


def discard(options: dict[str, Any], out: OutputWrapper, err: OutputWrapper) -> None:
    letters = _letters_of(options["ids"], "discarded")
    warning = outlook.rules_out_success(Job.objects.filter(pk__in=letters.values("job_id")))
    out.write(f"Discarded {counted(actions.discard(letters), 'dead letter')}.")
    warn(err, [warning])


def _what_is_open(options: dict[str, Any]) -> str:
    if not (count := DeadLetter.objects.open().count()):
        return ""
    text = f" Without the filters, there {'is' if count == 1 else 'are'} {count:,}."
    for option, column in ("handler", "name"), ("queue", "queue"):
        for typed in split_names(options[option] or ()):
            if typed not in (known := _open_values(column)):
                text += suggestion(typed, known)
    return text


def _open_values(column: str) -> set[str]:
    return set(DeadLetter.objects.open().values_list(column, flat=True).distinct())


def _letters_of(ids: set[int], verb: str) -> QuerySet[DeadLetter]:
    """The open letters of these jobs, each of which must have one. With no ids given, all."""
    letters: QuerySet[DeadLetter] = DeadLetter.objects.open()
    if ids:
        letters = letters.filter(job_id__in=ids)
        if missing := ids.difference(letters.values_list("job_id", flat=True)):
            raise CommandError(
                f"No open dead letter for {listed_ids(missing)}, so nothing was {verb}. "
                "`leasejobs why ID` says what became of a job."
            )
    return letters


def _select_letters(options: dict[str, Any]) -> QuerySet[DeadLetter]:
    letters = _letters_of(options["ids"], "replayed")
    if options["cause"] is not None:
        causes = [clean_name(cause, "--cause").lower() for cause in split_names(options["cause"])]
        raised = _open_values("exception")
        types = [name for cause in causes for name in names_ending_in(cause, raised)]
        letters = letters.filter(Q(cause__in=causes) | Q(exception__in=types))
    if options["handler"] is not None:
        letters = letters.filter(name__in=set(_with_aliases(split_names(options["handler"]))))
    if options["queue"] is not None:
        known = _open_values("queue") | queue_names.in_use()
        queues = [queue_meant(typed, known) for typed in read_queues(options["queue"])]
        letters = letters.filter(queue__in=queues)
    if options["scope"] is not None:
        scopes = [clean_scope(scope.strip(), "--scope") for scope in options["scope"]]
        letters = letters.filter(job__scope__in=scopes)
    for lookup, given in ("died_at__gte", options["since"]), ("died_at__lt", options["until"]):
        if given is not None:
            instant = clock() - given if isinstance(given, timedelta) else given
            letters = letters.filter(**{lookup: instant})
    return letters


def _with_aliases(names: list[str]) -> Iterator[str]:
    known = _open_values("name") | set(registry.names())
    for typed in names:
        meant = names_ending_in(clean_name(typed, "--handler"), known)
        yield (name := only_handler(typed, {_current_name(name) for name in meant}))
        if handler := registry.find(name):
            yield from (handler.name, *handler.options.aliases)


def _current_name(name: str) -> str:
    return handler.name if (handler := registry.find(name)) else name


def _causes_table(letters: QuerySet[DeadLetter]) -> Iterator[str]:
    groups = letters.values("cause").annotate(jobs=Count("*"), one=Min("id"), last=Max("died_at"))
    largest = list(groups.order_by("-jobs", "cause")[: _MAX_CAUSES + 1])
    samples = DeadLetter.objects.only("name", "error", "frame").in_bulk([g["one"] for g in largest])
    rows = [
        (g["cause"], f"{g['jobs']:,}", format_instant(g["last"]), s.name, _error(s))
        for g in largest[:_MAX_CAUSES]
        if (s := samples.get(g["one"]))
    ]
    yield from table("CAUSE,JOBS>,LAST DIED,HANDLER,ERROR", rows)
    if len(largest) > _MAX_CAUSES:
        yield "and more causes with fewer jobs"


def _error(letter: DeadLetter) -> str:
    step = f"in the step {letter.failed_step}: " if letter.failed_step else ""
    return step + one_line(letter.error, 120)
