"""A job that a runner has started."""

import math
from dataclasses import dataclass

from django_leasejobs.core.options import Options
from django_leasejobs.core.running_job import StopReason
from django_leasejobs.store.claim import Claim
from django_leasejobs.store.outcomes import Outcome


@dataclass(slots=True)
class StartedJob:
    claim: Claim
    options: Options
    began: float
    # The threads whose stacks say where it is. A job on the loop has none, unless it blocks that.
    threads: tuple[int, ...] = ()
    stop_reason: StopReason | None = None
    stop_requested_at: float = math.inf
    # Whether the runner answered the request to stop. It cannot while a handler holds the GIL.
    stop_answered: bool = False
    # Once the handler has ended: its outcome, and when to record that if the thread is still busy.
    outcome: Outcome | None = None
    record_at: float = math.inf
    log_lines: str = ""
    alarm_at: float = math.inf
