"""Workflows: jobs whose steps are recorded, and that can sleep and wait without a thread."""

from django_leasejobs.exceptions import (
    ChildFailed,
    EventTimeout,
    RollBack,
    StepFailed,
    WorkflowChanged,
    WorkflowError,
)

from .children import agather, gather
from .declaration import step
from .events import asend, send
from .starting_over import astart_over, start_over
from .waiting import asleep, await_for, sleep, wait_for

__all__ = [
    "ChildFailed",
    "EventTimeout",
    "RollBack",
    "StepFailed",
    "WorkflowChanged",
    "WorkflowError",
    "agather",
    "asend",
    "asleep",
    "astart_over",
    "await_for",
    "gather",
    "send",
    "sleep",
    "start_over",
    "step",
    "wait_for",
]
