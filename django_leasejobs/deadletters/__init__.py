"""Replaying and discarding dead letters, at once or after a trial of a few."""

from .trials import advance_trials

__all__ = ["advance_trials"]
