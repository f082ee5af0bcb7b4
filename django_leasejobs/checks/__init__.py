"""System checks, which report at start-up what would otherwise fail later in a worker."""

from . import celery_app, context, database, failover, handlers, hidden_jobs, project

__all__ = ["celery_app", "context", "database", "failover", "handlers", "hidden_jobs", "project"]
