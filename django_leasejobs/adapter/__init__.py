"""A django.tasks task as a handler, and its job as a task result.

Importing this lets `registry.find` resolve the names of tasks.
"""

from django_leasejobs import registry

from .api import Task
from .finding import find, handler_of

__all__ = ["Task", "handler_of"]

registry.finders.append(find)
