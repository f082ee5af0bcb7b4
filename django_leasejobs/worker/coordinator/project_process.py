"""The coordinator's side of the project process. No call here waits for that process."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from django_leasejobs.core import logs
from django_leasejobs.worker import protocol
from django_leasejobs.worker.config import WorkerConfig
from django_leasejobs.worker.pool.process import RunnerProcess
from django_leasejobs.worker.pool.restarts import Restarts
from django_leasejobs.worker.pool.slow_start import READY_WITHIN

_MAIN = "django_leasejobs.worker.project.main.main"
# While the process does not read, this many bytes may wait for it. Further reports are dropped.
_MAX_UNSENT = 16 * 2**20
_EXIT_WITHIN = 3.0
# A process that owes an answer, and gives none for this long, is stuck in the project's code.
_ANSWER_WITHIN = 300.0
_QUESTIONS, _ANSWERS = (protocol.CHORE, protocol.DESCRIBE), (protocol.CHORE_DONE, protocol.OPTIONS)


class ProjectProcess:
    """While it is open, the package's log records go to it, and not to this process's handlers."""

    def __init__(self, config: WorkerConfig) -> None:
        self._config = config
        self._process: RunnerProcess | None = None
        self._ready = False
        self._restarts, self._started_at, self._dropped = Restarts(), 0.0, 0
        # What was sent before the process was ready, for its successor if it fails to start.
        self._unconfirmed: list[protocol.Message] = []
        # When each question that has no answer yet was asked, by the chore's or handler's name.
        self._asked_at: dict[object, float] = {}
        self._lock = threading.RLock()  # Other threads log too.
        vars(logs.logger).update(handle=self._forward, makeRecord=_plain_record)

    @property
    def broken(self) -> bool:
        """Whether it keeps failing to start, so that no schedule fires and nothing is logged."""
        return self._restarts.broken

    def send(self, *message: object) -> None:
        """Send a request whose answer the coordinator needs. It is never dropped."""
        with self._lock:
            if message[0] in _QUESTIONS:
                self._asked_at[message[1]] = time.monotonic()
            if not self._ready:
                self._unconfirmed.append(message)
            if self._process:
                self._process.send(*message)

    def report(self, *message: object) -> None:
        """Send a log line or a signal, unless too many wait already."""
        if len(self._unconfirmed) > 10_000 or (
            self._process and len(self._process.unsent) > _MAX_UNSENT
        ):
            self._dropped += 1
        else:
            self.send(*message)

    def pipes(self) -> tuple[list[int], list[int]]:
        if self._process is None or self._process.hung_up:
            return [], []
        return [self._process.reports], [self._process.commands] if self._process.unsent else []

    def update(self) -> Iterator[protocol.Message]:
        """Keep the process alive, and yield its answers. GONE means that no more will come."""
        if (process := self._process) is None:
            if time.monotonic() >= self._restarts.start_at and not self.broken:
                self._start()
            return
        status = process.status()
        with self._lock:
            if process.unsent:
                process.flush()
        for message in process.receive():
            if message[0] == protocol.READY:
                self._ready, self._unconfirmed = True, []
                self._restarts.became_ready()
            else:
                if message[0] in _ANSWERS:
                    self._asked_at.pop(message[1], None)
                yield message
        if status is not None:
            was_ready = self._ready
            self._died(process.how_it_ended())
            if was_ready:
                self._asked_at.clear()
                yield (protocol.GONE,)
        elif self._is_stuck():
            process.kill()
        elif self._dropped and self._ready and not process.unsent:
            dropped, self._dropped = self._dropped, 0
            logs.logger.error(
                "%d log lines and signals were dropped, since none was read.", dropped
            )

    def _is_stuck(self) -> bool:
        now = time.monotonic()
        if not self._ready:
            return now > self._started_at + READY_WITHIN
        return now > min(self._asked_at.values(), default=now) + _ANSWER_WITHIN

    def _start(self) -> None:
        with self._lock:
            self._started_at = time.monotonic()
            try:
                self._process = RunnerProcess(self._config, _MAIN, "project")
            except OSError as error:
                self._died(f"could not start ({error})")
                return
            for message in self._unconfirmed:
                self._process.send(*message)

    def _died(self, how: str) -> None:
        with self._lock:
            if self._process:
                self._process.close()
            self._restarts.died(was_ready=self._ready, lived=time.monotonic() - self._started_at)
            self._process, self._ready = None, False
        logs.logger.error("The project process %s, and is being replaced.", how)

    def _forward(self, record: logging.LogRecord) -> None:
        fields = {k: v for k, v in vars(record).items() if type(v) in {str, int, float}}
        # The traceback is part of the message, since it cannot be sent.
        text = logging.Formatter().format(record)
        self.report(protocol.LOG, fields | {"msg": text, "exc_text": None})

    def close(self, at_least_until: Callable[[], float]) -> None:
        """Give the process a moment to finish. If it never started, print the lines ourselves."""
        self.send(protocol.EXIT)
        deadline, exited = time.monotonic() + _EXIT_WITHIN, False
        while self._process and not exited and time.monotonic() < max(deadline, at_least_until()):
            time.sleep(0.005)
            exited = self._process.status() is not None
            with self._lock:
                self._process.flush()
            self._ready = (protocol.READY, {}) in self._process.receive() or self._ready
        if self._process:
            self._process.close()
        del vars(logs.logger)["handle"], vars(logs.logger)["makeRecord"]
        if not self._ready:
            _print(
                [
                    f["msg"]
                    for kind, *rest in self._unconfirmed
                    if kind == protocol.LOG
                    for f in rest
                ]
            )


def _plain_record(
    name: str,
    level: int,
    path: str,
    line: int,
    text: object,
    args: Any,
    error: Any,
    function: str | None = None,
    extra: Any = None,
    stack: str | None = None,
) -> logging.LogRecord:
    """`Logger.makeRecord` without the project's record factory."""
    record = logging.LogRecord(name, level, path, line, text, args, error, function, stack)
    vars(record).update(extra or {})
    return record


def _print(lines: list[str]) -> None:
    def write() -> None:
        with suppress(OSError):
            os.write(2, "".join(f"{line}\n" for line in lines).encode(errors="replace"))

    thread = threading.Thread(target=write, daemon=True)  # The output may be blocked.
    thread.start()
    thread.join(0.5)
