"""System checks, which report at start-up what would otherwise fail later in a worker."""

from . import hidden_jobs, project

__all__ = ["hidden_jobs", "project"]
