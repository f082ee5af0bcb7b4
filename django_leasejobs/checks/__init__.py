"""System checks, which report at start-up what would otherwise fail later in a worker."""

from . import context, failover, hidden_jobs, project

__all__ = ["context", "failover", "hidden_jobs", "project"]
