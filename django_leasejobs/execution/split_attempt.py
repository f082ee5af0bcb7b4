"""An async job's attempt in two halves, so that it holds no thread while its handler awaits."""

import inspect
from functools import partial

from django_leasejobs import conf, signals
from django_leasejobs.core import observers
from django_leasejobs.core.handler_spec import HandlerSpec
from django_leasejobs.core.running_job import RunningJob
from django_leasejobs.store.outcomes import Outcome

from . import reporting
from .awaiting import Ending
from .run_job import OnOutcome, begin, resume, steps_of_attempt

# Storing one of these as a result cannot fail, and so cannot be logged.
_ALWAYS_STORED = (type(None), bool)


class SplitAttempt:
    """Call `begin` and `end` in the job's own context, on any thread. It is not for `atomic`."""

    __slots__ = ("_job", "_steps")

    def __init__(self, job: RunningJob, handler: HandlerSpec, on_outcome: OnOutcome) -> None:
        self._job, self._steps = job, steps_of_attempt(job, handler, on_outcome)

    def begin(self) -> Ending | Outcome:
        """Call the handler, whose value is then to be awaited. An outcome: it was not called."""
        if not callable(call := begin(self._steps)):
            return call
        try:
            return call(), None
        except BaseException as error:
            return None, error

    def end(self, ending: Ending) -> Outcome:
        return resume(self._steps, partial(_end_as, *ending))


def _end_as(value: object, error: BaseException | None) -> object:
    if error is not None:
        raise error
    return value


def begins_quietly(job: RunningJob, handler: HandlerSpec) -> bool:
    """Whether `begin` runs no query and none of the project's code, and so may run on the loop."""
    claim = job.claim
    return inspect.iscoroutinefunction(handler.func) and not (
        claim.args is None
        or claim.start_pending
        or callable(handler.options.limit_by)
        or handler.own_signals
        or signals.job_started.receivers
        or conf.config().middleware
        or observers.active()
    )


def ends_quietly(job: RunningJob, ending: Ending) -> bool:
    """The same for `end`, after a quiet beginning."""
    value, error = ending
    return (
        error is None
        and isinstance(value, _ALWAYS_STORED)
        and not (job.stop_noticed or job.options.keep_logs or reporting.reports_success(job))
    )
