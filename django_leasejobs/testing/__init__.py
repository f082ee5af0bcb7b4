"""Running and inspecting jobs in a project's tests, with no worker."""

from .assertions import assert_enqueued, assert_not_enqueued
from .inline import DrainError
from .running import drain, run_twice

__all__ = ["DrainError", "assert_enqueued", "assert_not_enqueued", "drain", "run_twice"]
