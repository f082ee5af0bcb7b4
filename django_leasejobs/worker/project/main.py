"""Reading the coordinator's requests, and giving each kind a thread of its own."""

import logging
import os
import threading
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from django.db import close_old_connections

from django_leasejobs import exceptions, signals
from django_leasejobs.core import logs, observers, registry, worker_services
from django_leasejobs.execution import blame, reporting
from django_leasejobs.store.claim import Claim
from django_leasejobs.store.outcomes import Failed, Retrying
from django_leasejobs.worker import protocol
from django_leasejobs.worker.config import WorkerConfig

from .chore_runner import ChoreRunner
from .work_queue import WorkQueue


def main(startup: dict[str, Any]) -> None:
    fds = startup["fds"]
    # Both may connect signal receivers. The coordinator imported them in the system checks.
    if startup["urlconf"]:
        import_module(startup["urlconf"])
    for source in registry.sources:
        source.in_use()
    _serve(WorkerConfig(**startup["config"]), fds["commands"], fds["reports"])


def _serve(config: WorkerConfig, commands: int, reports: int) -> None:
    sending = threading.Lock()

    def send(message: protocol.Message) -> None:
        with sending:
            for frame in protocol.frames([message]):
                os.write(reports, frame)

    server, reader, handle = ProjectServer(config, send), protocol.Reader(), logs.logger.handle
    vars(logs.logger)["handle"] = lambda record: server.lines.put(partial(handle, record))
    send((protocol.READY, {}))
    while data := os.read(commands, 1 << 20):
        for message in reader.feed(data):
            if message == (protocol.EXIT,):
                server.finish()  # The coordinator kills this process if that takes too long.
                return
            server.obey(message)


class ProjectServer:
    """A receiver that hangs delays only later signals, and a log handler only later lines."""

    def __init__(self, config: WorkerConfig, send: Callable[[protocol.Message], None]) -> None:
        self._send = send
        self.lines = WorkQueue("log lines")
        self._signals = WorkQueue("signals")
        self._backoffs = WorkQueue("calls of backoff functions")
        self._imports = WorkQueue("imports of tasks")
        self._chores = ChoreRunner(config, self._send)
        self._services = WorkQueue("services")
        for service in worker_services.registered:
            self._services.put(service.start)

    def obey(self, message: protocol.Message) -> None:
        match message:
            case (protocol.LOG, fields):
                _log(fields)
            case (protocol.SIGNAL, name, claim, details):
                self._signal(name, Claim(*claim), details)
            case (protocol.INTERRUPTED, claim, outcome, error_class, text, options):
                error = getattr(exceptions, error_class)(text)
                self._interrupted(Claim(*claim), outcome, error, options)
            case (protocol.DESCRIBE, name):
                self._imports.put(partial(self._describe, name))
            case (protocol.CHORE, name, worker_name):
                self._chores.start(name, worker_name)

    def _signal(self, name: str, claim: Claim, details: dict[str, Any]) -> None:
        def send() -> None:
            close_old_connections()
            signals.send(getattr(signals, name), reporting.job_info(claim), **details)

        if getattr(signals, name).receivers:
            self._signals.put(send)

    def _interrupted(self, claim: Claim, packed: Any, error: Exception, options: Any) -> None:
        """Report a job whose process is gone. Its retry was stored with the default backoff."""
        outcome: Any = protocol.unpack_outcome(packed)
        self.lines.put(partial(observers.report_failure, claim, outcome, error))
        self._signal("job_failed", claim, {"exception": error})
        judged_by = protocol.unpack_options(options)
        log: Callable[[Failed], None] = partial(
            reporting.log_failure, claim, judged_by, error=error
        )

        def ask_backoff() -> None:
            own = blame.with_own_backoff(claim, registry.options_of(claim.name), outcome)
            self._send((protocol.RETRY_DELAY, claim.lease, own.delay))
            log(own)

        if judged_by.backoff_function and isinstance(outcome, Retrying) and outcome.backs_off:
            self._backoffs.put(ask_backoff)
        else:
            log(outcome)

    def _describe(self, name: str) -> None:
        self._send((protocol.OPTIONS, name, protocol.pack_options(registry.options_of(name))))

    def finish(self) -> None:
        self._chores.close()
        for service in worker_services.registered:
            self._services.put(service.stop)
        for queue in (self._backoffs, self._signals, self.lines, self._services, self.lines):
            queue.wait_until_empty()


def _log(fields: dict[str, Any]) -> None:
    """Log one of the coordinator's records, as if it had been made here at its own time."""
    logger = logging.getLogger(fields["name"])
    record = logger.makeRecord(logger.name, fields["levelno"], fields["pathname"], 0, "", (), None)
    vars(record).update(fields)
    logger.handle(record)
