"""The state of one attempt, for the package's own use. Handlers see it through `CurrentJob`."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple, Protocol

from django.dispatch import Signal

from django_leasejobs.exceptions import RollBack
from django_leasejobs.store.claim import Claim
from django_leasejobs.store.outcomes import Outcome, Succeeded, Unsuccessful

from .attempt_log import AttemptLog
from .options import Options

StopReason = Literal["timeout", "cancel", "lost", "shutdown"]

running: ContextVar["RunningJob | None"] = ContextVar("leasejobs_job", default=None)


class Stopped(BaseException):
    """The handler was asked to stop and did, so its work may be half done."""


class Suspension(BaseException):
    """Unwinds a workflow's handler. Its journal knows why, so catching this changes nothing."""


class Undone(RollBack):
    """Ends the attempt that has run a workflow's last undo."""


class Workflow(Protocol):
    """The steps of a running job. `workflows.journal` implements it."""

    def note_tasks(self) -> None:
        """An async handler has ended, and the tasks that it left are about to be cancelled."""

    def check_return(self) -> None:
        """The handler has returned. Raise if it swallowed a suspension, or forgot an `await`."""

    def conclude(self, error: BaseException) -> tuple[Unsuccessful | None, BaseException]:
        """Given what the handler raised: the outcome if the steps decide it, and its exception."""


class OwnSignals(NamedTuple):
    """Like `job_started` and `job_succeeded`, for one kind of handler. Other jobs pay nothing."""

    started: Signal
    succeeded: Signal


class RunningStep(Protocol):
    """The step whose function is being called. `workflows.steps` implements it."""

    batches_opened: int
    # Whether it has seen `current_job().cancelled`, and so may have left its work half done.
    stop_noticed: bool

    @property
    def label(self) -> str: ...

    @property
    def key_prefix(self) -> str:
        """What tells the keys that it makes from those of the job's other steps."""


running_step: ContextVar[RunningStep | None] = ContextVar("leasejobs_step", default=None)


class RunningJob:
    """A claimed job while it runs. The defaults are on the class, to keep each job cheap."""

    # Set before the handler is called. The arguments and the checkpoint are encoded.
    options = Options()
    arguments = ("", "")
    checkpoint: str | None = None
    # What each middleware captured at enqueue, by its dotted path.
    captured: Mapping[str, Any] = {}
    scope: str | None = None
    own_signals: OwnSignals | None = None

    # For observers, once the attempt has ended. `error` is what ended it: that may be a Snooze.
    outcome: Outcome | None = None
    error: BaseException | None = None

    # For a kind of handler that decides these itself: its success, or the delay of its retry.
    success: Succeeded | None = None
    retry_delay: float | None = None

    progress: tuple[int, int | None] | None = None
    batches_opened = 0
    # None until the job calls a step, or has one on record.
    workflow: Workflow | None = None
    # Goes into the keys that the job makes, once it has started over.
    key_prefix = ""
    # Set by `drain()`: records use the test's connection, and a replay may follow each.
    in_test = False
    checks_replay = False
    # None until the attempt logs a line. `after_logging` is called after each line.
    log: AttemptLog | None = None
    after_logging: Callable[["RunningJob"], None] | None = None
    # A line to log once the outcome is safe.
    warning = ""
    # What the coordinator was told before the job's thread was free.
    sent_outcome: Outcome | None = None
    # What `current_job()` returns, once it has been called.
    public: object = None

    stop_reason: StopReason | None = None
    # Whether the handler has seen the request to stop. Its work then counts as unfinished.
    stop_noticed = False
    # For a kind of handler that never looks at `stop_reason`: how to interrupt it.
    on_stop: Callable[[], object] | None = None
    # For an async handler: how to cancel it, and the thread of its event loop.
    cancel_task: Callable[[], object] | None = None
    loop_thread: int | None = None
    # Its task while it is awaited, and the tasks and executor calls that it has started.
    task: asyncio.Task[Any] | None = None
    side_work: set[asyncio.Task[Any] | Future[Any]] | None = None
    # When it came to the shared loop, or 0. A handler that has blocked that gets its own instead.
    on_loop_since = 0.0
    own_loop = False
    # Given the handler's error: if the worker was short of something, the seconds to a free retry.
    check_shortage: Callable[["RunningJob", BaseException], float | None] | None = None
    caused_shortage = False
    # Takes back a success that was reported early, if the worker has not stored it yet.
    withdraw_outcome: Callable[["RunningJob"], object] | None = None
    # A `limit_by` function that has to wait for middleware: see `prepare`.
    changed_limit: Callable[[], str | None] | None = None

    def __init__(self, claim: Claim, store_checkpoint: Callable[[Claim, str], None]) -> None:
        self.claim = claim
        self._store_checkpoint = store_checkpoint

    def request_stop(self, reason: StopReason) -> None:
        """Ask the handler to stop. Any thread may call this, and the first reason stays."""
        self.stop_reason = self.stop_reason or reason
        if cancel_task := self.cancel_task:
            cancel_task()
        if on_stop := self.on_stop:
            on_stop()

    def add_to_log(self, record: logging.LogRecord) -> None:
        (self.log or vars(self).setdefault("log", AttemptLog())).add(record)
        if self.after_logging:
            self.after_logging(self)

    def store_checkpoint(self, text: str) -> None:
        """Return once the checkpoint is in the database, or the lease is known to be lost."""
        self._store_checkpoint(self.claim, text)
        self.checkpoint = text
