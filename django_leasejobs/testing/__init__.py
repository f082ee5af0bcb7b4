"""Running and inspecting jobs in a project's tests, with no worker."""

from django_leasejobs.core.reachability import allow_script_handlers

from .assertions import assert_enqueued, assert_not_enqueued
from .clock import follow_clock
from .drain_worker import DrainError
from .draining import drain, run_twice

__all__ = [
    "DrainError",
    "assert_enqueued",
    "assert_not_enqueued",
    "drain",
    "follow_clock",
    "run_twice",
]

allow_script_handlers()
