"""Lines and turns: why a job waits for them, and which lines stand still."""

import sys
from collections.abc import Iterator
from functools import cached_property

from django.db.models import Max
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from django_leasejobs.models import Job, Worker
from django_leasejobs.store import line_reports, turns
from django_leasejobs.store.claim import ClaimingWorker
from django_leasejobs.store.reports import Head
from django_leasejobs.values.waits import TURN

from .health_report import MAX_BEHIND, HeldLine, Reason, waiting_behind

MAX_HELD = 100
MAX_LINES = 2000
_MAX_AHEAD = 10_000
_VERSION_WITHOUT_LINES = "0.1.0"


def held_lines() -> tuple[HeldLine, ...]:
    """The lines that stand still until someone replays or discards a dead letter."""
    holders = line_reports.dead_holders(MAX_HELD, MAX_BEHIND + 1)
    return tuple(HeldLine(**holder._asdict()) for holder in holders)


class NextInLines:
    """The jobs that are first in a free line. Any live worker moves them on in a moment."""

    @cached_property
    def jobs(self) -> list[Head]:
        return line_reports.first_in_free_lines(MAX_LINES)

    @cached_property
    def served_until(self) -> float:
        """Until when a worker that knows lines was or is live, or 0 if none ever was."""
        able = Worker.objects.exclude(version=_VERSION_WITHOUT_LINES)
        until = able.aggregate(until=Max("expires_at"))["until"]
        return float(until.timestamp()) if until else 0.0


def holds_up(job: Job) -> str:
    """A sentence which says that this dead job holds its line. Empty if it holds none."""
    if job.line is None or line_reports.first_of(job.line) != job.pk:
        return ""
    waiting = line_reports.count_behind(job.line, sys.maxsize, MAX_BEHIND + 1)
    text = _("It holds its line until it is replayed or discarded.")
    return f"{text} {waiting_behind(waiting)}" if waiting else text


def why_behind(job: Job) -> Iterator[Reason]:
    """Which job holds the line, and how many others come first."""
    if not (job.line and job.behind) or (first_id := line_reports.first_of(job.line)) is None:
        return
    if first_id == job.pk:
        yield Reason("line", _("It is first in its line, and waits for a worker to notice that."))
        return
    state, failures, behind = Job.objects.values_list("state", "failures", "behind").get(
        pk=first_id
    )
    if state == "dead":
        text = _("Its line is held by the dead job #%(id)s, until that is replayed or discarded.")
    elif state == "leased":
        text = _("Its line is held by #%(id)s, which is running.")
    elif state == "scheduled" and failures:
        text = _("Its line is held by #%(id)s, which has failed and waits for its retry.")
    elif state == "scheduled":
        text = _("Its line is held by #%(id)s, which is not due yet.")
    else:
        text = _("Its line is held by #%(id)s, which waits to start.")
    yield Reason("line_dead" if state == "dead" else "line", text % {"id": first_id}, (first_id,))
    yield from _ahead(line_reports.count_behind(job.line, job.pk, _MAX_AHEAD + 2) + (not behind))


def why_not_its_turn(job: Job) -> Iterator[Reason]:
    """Whether a due job must wait for the fair jobs of its queue. It may be a fair job too."""
    found = turns.next_round(
        ClaimingWorker("", 0), job.queue, job.limit_key or TURN,
        below=turns.ABOVE_EVERY_PRIORITY, last_served={}, count=2,
    )  # fmt: skip
    if found and found.priority > job.priority:
        yield Reason("priority", _("Jobs with a higher priority go first."))
    elif found and found.priority == job.priority and set(found.values) - {job.turn_key or ""}:
        yield Reason("turn", _("It takes turns with the jobs of other scopes or fair_by values."))


def ahead_in_turn(job: Job) -> Iterator[Reason]:
    return _ahead(line_reports.ahead_in_turn(job.pk, _MAX_AHEAD + 1))


def _ahead(ahead: int) -> Iterator[Reason]:
    if ahead > _MAX_AHEAD:
        text = _("More than %(n)s jobs with the same value are ahead of it.")
    else:
        text = ngettext(
            "%(n)s job with the same value is ahead of it.",
            "%(n)s jobs with the same value are ahead of it.",
            ahead,
        )
    if ahead:
        yield Reason("ahead", text % {"n": f"{min(ahead, _MAX_AHEAD):,}"})
