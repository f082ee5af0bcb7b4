"""Poll: ask the database where jobs wait, and when each other chore next has work."""

import time

from django_leasejobs import conf
from django_leasejobs.execution.job_source import pause_after
from django_leasejobs.store import poll

from .base import ChoreContext, ChoreResult


def run(context: ChoreContext) -> ChoreResult:
    began = time.monotonic()
    work = poll.find_work()
    interval = conf.config().poll / (1 if context.listening else 2)
    # The statement is slow only while vacuum is held up, and then it runs less often.
    again_in = max(interval, pause_after(time.monotonic() - began))
    return ChoreResult(again_in=again_in, wake=work.chores, waiting=work.places)
