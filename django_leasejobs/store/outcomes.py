"""How an attempt can end. `execution` decides the outcome, and `finish` stores it."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple


class ErrorDetails(NamedTuple):
    """An entry for a job's history. Its texts are already safe to store."""

    kind: str
    exception: str
    message: str
    traceback: str = ""
    frame: str = ""
    worker: str = ""
    log_lines: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Succeeded:
    """The handler returned. `result` is the encoded value."""

    result: str | None = None
    # True if the handler's own transaction has already marked the job done.
    stored: bool = False
    # The attempt's log lines, if its handler has `keep_logs`.
    log_lines: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Retrying:
    """The attempt failed, and the job runs again after `delay` seconds."""

    error: ErrorDetails
    # Whether the failure uses up one of `max_attempts`.
    counted: bool
    delay: float = 0.0
    # New values for the job's columns. None keeps the stored value.
    losses: int | None = None
    isolated: bool | None = None
    # Whether the job's age goes on counting from before this attempt.
    keeps_age: bool = False
    # Whether the handler chose the delay, by raising Retry.
    delay_requested: bool = False

    @property
    def backs_off(self) -> bool:
        """Whether the delay comes from the handler's `backoff`."""
        return self.counted and self.delay > 0 and not self.delay_requested


@dataclass(frozen=True, slots=True, kw_only=True)
class Dead:
    """The attempt failed and was the last, so the job gets a dead letter."""

    error: ErrorDetails
    losses: int | None = None
    isolated: bool | None = None
    counted: ClassVar[bool] = True


@dataclass(frozen=True, slots=True, kw_only=True)
class Released:
    """The job returns to its queue, and no failure is recorded."""

    # A job that did not start gets its attempt back, and keeps its age.
    started: bool
    delay: float = 0.0
    # The handler ended by itself, so earlier crashes are no longer held against the job.
    clears_losses: bool = False
    # The shape of the call, if this worker's code does not accept it.
    declined: str | None = None
    # The limit that the job belongs under, if it was enqueued under another or none.
    limit_key: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Suspended(Released):
    """A workflow gives up its lease: for `delay` seconds, or if it `waits`, until it is woken."""

    started: bool = True
    clears_losses: bool = True
    waits: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class RolledBack(Released):
    """The job cancels itself. If it has steps to undo, it is queued for that first."""

    started: bool = True
    reason: str | None = None


NO_RESULT = Succeeded()

# A new outcome is one more class here and one more case in `finish`.
Failed = Retrying | Dead
Unsuccessful = Failed | Released | Suspended | RolledBack
Outcome = Succeeded | Unsuccessful
