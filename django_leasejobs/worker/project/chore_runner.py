"""Running the chores that create jobs, since they call `limit_by` and `job_enqueued` receivers."""

import threading
import traceback
from collections.abc import Callable
from functools import partial
from queue import Empty, SimpleQueue

from django.db import Error

from django_leasejobs.db.errors import is_outage, is_unmigrated
from django_leasejobs.db.watchdog import Watchdog
from django_leasejobs.worker import protocol
from django_leasejobs.worker.chores.base import ChoreResult
from django_leasejobs.worker.config import WorkerConfig
from django_leasejobs.worker.connection import Connection

from . import fire_schedules, settle_batches, sync_schedules

_CHORES: dict[str, Callable[[str], ChoreResult]] = {
    "sync_schedules": sync_schedules.run,
    "fire_schedules": fire_schedules.run,
    "settle_batches": settle_batches.run,
}
_CLOSE_WHEN_IDLE = 2.0
_RETRY_AFTER_OUTAGE = 0.5


class ChoreRunner:
    """A thread with a connection, which it keeps only while it has work."""

    def __init__(self, config: WorkerConfig, send: Callable[[protocol.Message], None]) -> None:
        self._config, self._send = config, send
        self._waiting: SimpleQueue[tuple[str, str] | None] = SimpleQueue()
        threading.Thread(target=self._run, name="chores", daemon=True).start()

    def start(self, name: str, worker_name: str) -> None:
        self._waiting.put((name, worker_name))

    def close(self) -> None:
        self._waiting.put(None)

    def _run(self) -> None:
        # The coordinator has the same outages, and reports them.
        watchdog = Watchdog(self._config.db_timeout)
        connection = Connection(self._config, watchdog, quiet=True)
        while True:
            try:
                chore = self._waiting.get(timeout=_CLOSE_WHEN_IDLE)
            except Empty:
                connection.disconnect()
                continue
            if chore is None:
                connection.close()
                watchdog.close()
                return
            name, worker_name = chore
            results: list[ChoreResult] = []
            connection.attempt(partial(_do, name, worker_name, results))
            result = results[0] if results else ChoreResult(again_in=_RETRY_AFTER_OUTAGE)
            self._send(
                (protocol.CHORE_DONE, name, result.again_in, dict(result.wake), result.error)
            )


def _do(name: str, worker_name: str, results: list[ChoreResult]) -> None:
    try:
        results.append(_CHORES[name](worker_name))
    except BaseException as error:
        if isinstance(error, Error) and (is_outage(error) or is_unmigrated(error)):
            raise
        results.append(ChoreResult(error=traceback.format_exc()))
