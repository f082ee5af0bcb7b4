"""Saying where a child is when it takes long to become ready."""

import logging
import math
import time

from django_leasejobs.core import logs
from django_leasejobs.values.durations import describe

from .process import RunnerProcess

# A second more than the two minutes after which the last report comes.
READY_WITHIN = 121.0
_WARN_AFTER = 10.0
# How long before each report the child is asked for its stack.
_ASK_AHEAD = 1.0


class SlowStart:
    def __init__(self, process: RunnerProcess) -> None:
        self._process, self._began = process, time.monotonic()
        self._reports = [(_WARN_AFTER, logging.WARNING), (READY_WITHIN - _ASK_AHEAD, logging.ERROR)]
        self._asked = False

    def update(self, now: float) -> float:
        """Call this while the child is not ready. Return when to call again."""
        if not self._reports:
            return math.inf
        seconds, level = self._reports[0]
        due = self._began + seconds - (0 if self._asked else _ASK_AHEAD)
        if now < due:
            return due
        if self._asked:
            process, text = self._process, "%s %d is not ready after %s.\n%s"
            stack = process.main_stack().rstrip() or "It did not answer a request for its stack."
            logs.logger.log(
                level, text, process.name.capitalize(), process.pid, describe(seconds), stack
            )
            del self._reports[0]
        else:
            self._process.request_stacks()
        self._asked = not self._asked
        return now + _ASK_AHEAD if self._asked else now

    def report_death(self) -> None:
        """Python prints an exception itself, but not where a crash in C happened."""
        killed = (self._process.status() or 0) < 0
        if killed and self._reports and (stack := self._process.main_stack().rstrip()):
            logs.logger.error("It was not ready yet, and was last seen here.\n%s", stack)
