"""Sentry's scopes for one job. They hold nothing of an earlier job, or of the caller of drain()."""

from collections.abc import Iterator
from contextlib import contextmanager

from sentry_sdk.scope import Scope, ScopeType, use_isolation_scope, use_scope

from django_leasejobs.core import meta
from django_leasejobs.store.claim import Claim


@contextmanager
def clean(claim: Claim, first_scope: Scope | None) -> Iterator[Scope]:
    """Yield the job's isolation scope, which begins as a copy of `first_scope`."""
    isolation = first_scope.fork() if first_scope else Scope(ty=ScopeType.ISOLATION)
    isolation.clear_breadcrumbs()
    isolation.set_new_propagation_context()
    isolation.set_transaction_name(claim.name, "task")
    isolation.set_tag("leasejobs.handler", claim.name)
    isolation.set_tag("leasejobs.queue", claim.queue)
    isolation.set_tag("leasejobs.job", str(claim.id))
    if tenant := claim.meta and meta.scope_of(claim.meta):
        isolation.set_tag("leasejobs.scope", tenant)
    isolation.set_context("leasejobs", {"attempt": claim.attempt, "failures": claim.failures})
    with use_isolation_scope(isolation), use_scope(Scope(ty=ScopeType.CURRENT)):
        yield isolation
