"""The tables. Each is in the jobs database, whatever the project's routers say."""

from django_leasejobs.values.states import State

from .batches import Batch, Trial
from .celery import CeleryState, Chord, ChordPart
from .failures import DeadLetter, Failure
from .jobs import Job, Start
from .occurrences import Occurrence
from .once import Once
from .schedules import Schedule
from .totals import Total
from .workers import Queue, Worker
from .workflows import Event, SharedChild, Step, Wait

__all__ = [
    "Batch",
    "CeleryState",
    "Chord",
    "ChordPart",
    "DeadLetter",
    "Event",
    "Failure",
    "Job",
    "Occurrence",
    "Once",
    "Queue",
    "Schedule",
    "SharedChild",
    "Start",
    "State",
    "Step",
    "Total",
    "Trial",
    "Wait",
    "Worker",
]
