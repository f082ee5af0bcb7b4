"""A django.tasks task as a handler, and its job as a task result.

Importing this lets `registry.find` resolve the names of tasks.
"""

from django_leasejobs.core import registry

from .api import Task
from .task_lookup import find, handler_of

__all__ = ["Task", "handler_of"]

registry.finders.append(find)
