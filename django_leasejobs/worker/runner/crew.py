"""A runner's job threads: starting them, replacing them, and ending those that are too many."""

import os
import threading
import traceback
from collections.abc import Callable
from typing import TypeVarTuple

from django_leasejobs.db.watchdog import Watchdog
from django_leasejobs.execution.awaiting import exit_forked_child

from .cleanup import ThreadCleaner, prepare_process

Arguments = TypeVarTuple("Arguments")

# Tuning: this process's id, without a system call for each job.
_this_process = {"pid": os.getpid()}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _this_process.update(pid=os.getpid()))


def exit_on_error(work: Callable[[*Arguments], None], *arguments: *Arguments) -> None:
    try:
        work(*arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(os.EX_SOFTWARE)  # A new runner is better than one that lacks a thread.


def exit_if_forked(pid: int, error: BaseException | None = None) -> None:
    """A handler's forked child that returns to our code must not report for the job."""
    if _this_process["pid"] != pid:
        exit_forked_child(error)


class Crew:
    """Threads numbered from 1 to `size`. Each calls `work`, which returns when it must end.

    With `spare`, there is a thread 0 too.
    """

    def __init__(
        self,
        size: int,
        db_timeout: float,
        work: Callable[[int, ThreadCleaner], None],
        *,
        spare: bool,
    ) -> None:
        self.size, self._first = size, 0 if spare else 1
        self.cleaners: dict[int, ThreadCleaner] = {}
        self._work = work
        self._watchdog, self._locals = Watchdog(db_timeout), prepare_process()

    def fill(self) -> bool:
        """Start the threads that are missing. Return False if the system refuses one."""
        for number in range(self._first, self.size + 1):
            if number not in self.cleaners:
                self.cleaners[number] = ThreadCleaner(self._watchdog, self._locals)
                if not self._start(number):
                    del self.cleaners[number]
                    return False
        return True

    def has_too_many(self) -> bool:
        return max(list(self.cleaners), default=0) > self.size

    def _start(self, number: int) -> bool:
        name, work = f"leasejobs-{number}", (self._live, number)
        try:
            threading.Thread(target=exit_on_error, args=work, name=name, daemon=True).start()
        except RuntimeError:
            return False
        return True

    def _live(self, number: int) -> None:
        cleaner = self.cleaners[number]
        cleaner.enter_thread()
        self._work(number, cleaner)
        if number > self.size or not self._start(number):
            cleaner.close()
            del self.cleaners[number]
