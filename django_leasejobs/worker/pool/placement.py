"""Where each handler's jobs run: on a runner's loop, or on one of its threads."""

import logging
from collections.abc import Mapping

from django_leasejobs.core import logs
from django_leasejobs.core.options import Options
from django_leasejobs.store.claim import Claim


class Placement:
    def __init__(self) -> None:
        # The handlers whose jobs need no thread of their own.
        self.on_loop: frozenset[str] = frozenset()
        # The handlers that have blocked a shared loop. Each of their jobs gets a loop of its own.
        self.blockers: set[str] = set()

    def learn(self, options: Mapping[str, Options]) -> None:
        fitting = {name for name, each in options.items() if each.needs_no_thread}
        self.on_loop = (self.on_loop - options.keys() | fitting) - self.blockers

    def blocks_the_loop(self, claim: Claim, stack: str) -> None:
        if claim.name not in self.blockers:
            self.blockers.add(claim.name)
            self.on_loop -= self.blockers
            text = (
                "is blocking the event loop, so this worker gives each later job of that handler "
                "a thread and a loop of its own. Await the slow call, or pass it to "
                f"sync_to_async. It is here:\n{stack.rstrip()}"
            )
            logs.log_job(claim, logging.WARNING, text)
