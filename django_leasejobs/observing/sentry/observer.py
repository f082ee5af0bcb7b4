"""The observer for Sentry, which is on once the project has called `sentry_sdk.init`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from django_leasejobs.core.observers import FLUSH_WITHIN, Observer
from django_leasejobs.core.running_job import RunningJob, running
from django_leasejobs.store.claim import Claim
from django_leasejobs.store.outcomes import Dead, Failed, Succeeded


class SentryObserver(Observer):
    library = "sentry_sdk"

    def __init__(self) -> None:
        # What the settings have put on the isolation scope, such as tags, holds for every job.
        self._first_scope = _sdk().Scope.get_isolation_scope().fork() if self.is_on() else None

    def is_on(self) -> bool:
        # sentry-sdk 1 has no get_client.
        if self.library not in sys.modules or not hasattr(_sdk(), "get_client"):
            return False
        # Before `init`, `get_client` would build a new client for each job.
        client = _sdk().Scope.get_global_scope().client
        return client.transport is not None or bool(getattr(client, "spotlight", None))

    @contextmanager
    def around(self, job: RunningJob) -> Iterator[None]:
        from . import check_ins, events, scopes, spans

        events.drop_repeated_events()
        with scopes.clean(job.claim, self._first_scope) as scope, spans.transaction(job):
            scope.add_event_processor(events.without_arguments(job))
            check_ins.started(job.claim, job.options)
            yield
            if isinstance(job.outcome, Succeeded):
                check_ins.ended(job.claim, "ok")
            elif job.stop_reason == "cancel" and not isinstance(job.outcome, Dead):
                check_ins.ended(job.claim, "error")

    def failed(self, claim: Claim, outcome: Failed, error: BaseException) -> None:
        from . import check_ins, events, scopes

        events.drop_repeated_events()
        if outcome.counted:
            with nullcontext() if running.get() else scopes.clean(claim, self._first_scope):
                events.send_failure(claim, outcome, error)
                if isinstance(outcome, Dead):
                    check_ins.ended(claim, "error")

    @contextmanager
    def untraced(self) -> Iterator[None]:
        from . import events, spans

        events.drop_repeated_events()
        with spans.unsampled():
            yield

    def flush(self) -> None:
        _sdk().flush(timeout=FLUSH_WITHIN)


def _sdk() -> Any:
    return sys.modules["sentry_sdk"]
