"""What an operator can do. The admin and the command line call these functions too.

An action on rows takes an instance, a queryset or a list of instances. It works in batches, and
returns how many rows it changed. Rows that need no change are not counted.
"""

from collections.abc import Iterable

from .batches.actions import cancel as cancel_batch
from .core.selection import Listed, change_rows, select_where
from .deadletters.actions import discard, replay, trial_replay
from .models import Job
from .schedules.actions import backfill
from .schedules.actions import pause as pause_schedule
from .schedules.actions import resume as resume_schedule
from .schedules.actions import run_now as run_schedule
from .store import operate
from .values.text import clean_name
from .workflows.events import send_in_scope as send_event

__all__ = [
    "backfill",
    "cancel",
    "cancel_batch",
    "discard",
    "end_sleep",
    "pause",
    "pause_schedule",
    "replay",
    "resume",
    "resume_schedule",
    "run_now",
    "run_schedule",
    "send_event",
    "trial_replay",
]


def cancel(jobs: Job | Iterable[Job] | Listed) -> int:
    """Cancel unfinished jobs. A running job is asked to stop, and ends done if it succeeds."""
    return change_rows(select_where(jobs, Job, finished_at=None), operate.cancel)


def run_now(jobs: Job | Iterable[Job] | Listed) -> int:
    """Make scheduled jobs due, such as those that wait for a retry."""
    return change_rows(select_where(jobs, Job, state="scheduled"), operate.run_now)


def end_sleep(jobs: Job | Iterable[Job] | Listed) -> int:
    """Let workflows that sleep go on now."""
    return change_rows(select_where(jobs, Job, finished_at=None), operate.end_sleep)


def pause(queue: str) -> int:
    """Stop all workers from claiming in `queue`. Running jobs finish, and new ones are stored."""
    return int(operate.pause(clean_name(queue, "queue")))


def resume(queue: str) -> int:
    """Let workers claim in a paused queue again."""
    return int(operate.resume(clean_name(queue, "queue")))
