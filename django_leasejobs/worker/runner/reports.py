"""A runner's end of the pipe to its coordinator."""

import os
import threading

from django_leasejobs.core.running_job import RunningJob
from django_leasejobs.store.outcomes import NO_RESULT, Outcome, Released, Succeeded
from django_leasejobs.worker import protocol
from django_leasejobs.worker.protocol import Message

from .crew import exit_if_forked

NOT_STARTED = protocol.pack_outcome(Released(started=False))


def pack_final(job: RunningJob, outcome: Outcome) -> protocol.PackedOutcome:
    """The outcome for FINISHED. A failure's traceback is not sent a second time."""
    if outcome is NO_RESULT:
        return None
    is_known = outcome is job.sent_outcome and not isinstance(outcome, Succeeded)
    return protocol.AS_RETURNED if is_known else protocol.pack_outcome(outcome)


class Reports:
    def __init__(self, pipe: int) -> None:
        self._pipe, self._pid = pipe, os.getpid()
        self.lock, self._sending_large = threading.RLock(), threading.Lock()

    def send(self, message: Message) -> None:
        self.send_all([message])

    def send_all(self, messages: list[Message]) -> None:
        """Send from a thread that has no sender number of its own."""
        if messages:
            with self.lock:
                self.send_as(messages, 0)

    def send_as(self, messages: list[Message], sender: int) -> None:
        """Send the messages, and empty the list."""
        frames = protocol.frames(messages, sender)
        if len(frames) == 1:
            os.write(self._pipe, frames[0])
        else:
            with self._sending_large:  # So the coordinator holds one unfinished message at most.
                for frame in frames:
                    os.write(self._pipe, frame)
        messages.clear()

    def returned(self, job: RunningJob, outcome: Outcome, error: BaseException | None) -> None:
        """Report an outcome before the job's thread is free."""
        exit_if_forked(self._pid, error)
        job.sent_outcome = outcome
        self.send((protocol.RETURNED, job.claim.lease, protocol.pack_outcome(outcome)))

    def withdraw(self, job: RunningJob) -> None:
        self.send((protocol.WITHDRAWN, job.claim.lease))
