"""Telling the coordinator that the runner's loop is blocked, and whom that holds up."""

import time
from collections.abc import Mapping

from django_leasejobs.core.running_job import RunningJob
from django_leasejobs.execution import event_loop
from django_leasejobs.execution.loop_blocks import Block
from django_leasejobs.store.claim import Lease
from django_leasejobs.worker import protocol

from .reports import Reports

_REPEAT_EVERY = 1.0


class BlockReports:
    def __init__(self, reports: Reports, running: Mapping[Lease, RunningJob]) -> None:
        self._reports, self._running = reports, running
        self._block: Block | None = None
        self._repeat_at = 0.0

    def look(self) -> None:
        if (shared := event_loop.if_started()) is None:
            return
        block, now = shared.blocks.look(), time.monotonic()
        if self._block and block is not self._block:
            self._reports.send((protocol.UNBLOCKED,))
        if block and (block is not self._block or now >= self._repeat_at):
            self._repeat_at = now + _REPEAT_EVERY
            on_loop = [lease for lease, job in dict(self._running).items() if job.on_loop_since]
            by = block.by and block.by.lease
            details = (block.imports, shared.thread.ident, block.stack)
            self._reports.send((protocol.BLOCKED, block.began, by, on_loop, *details))
        self._block = block
