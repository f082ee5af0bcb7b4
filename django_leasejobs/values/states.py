"""The states of a job. Code that needs a list of states takes it from here."""

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _


class State(TextChoices):
    SCHEDULED = "scheduled", _("scheduled")
    BLOCKED = "blocked", _("blocked")  # due, and waits for a limit, its turn or its line
    READY = "ready", _("ready")  # due, and under no limit
    LEASED = "leased", _("leased")
    WAITING = "waiting", _("waiting")  # a workflow that waits for an event or for its children
    DONE = "done", _("done")
    DEAD = "dead", _("dead")
    CANCELLED = "cancelled", _("cancelled")


# A job in one of these states starts without anything but time and a free worker.
QUEUED = (State.SCHEDULED.value, State.BLOCKED.value, State.READY.value)
UNFINISHED = (State.WAITING.value, *QUEUED, State.LEASED.value)
# A job in one of these states is deleted once it is old enough. A dead job waits for its letter.
PRUNABLE = (State.DONE.value, State.CANCELLED.value)
FINISHED = (State.DONE.value, State.DEAD.value, State.CANCELLED.value)
DUE = (State.BLOCKED.value, State.READY.value)
