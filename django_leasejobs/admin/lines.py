"""Queries for the lines of ordered jobs."""

from django.db.models import Q

from django_leasejobs.models import Job
from django_leasejobs.models.jobs import IN_LINE


def in_lines_of(jobs: Q) -> Q:
    """The jobs that hold the line of one of `jobs`, or wait in it."""
    return IN_LINE & Q(line__in=Job.objects.filter(jobs).values("line"))
