"""System checks, which report at start-up what would otherwise fail later in a worker."""

from . import context, hidden_jobs, project

__all__ = ["context", "hidden_jobs", "project"]
