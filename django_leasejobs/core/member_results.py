"""The results of a batch's members: all of them, in the order of adding, a page at a time."""

from collections.abc import Iterator
from typing import Any

from django_leasejobs.exceptions import JobFailed, MembersPruned
from django_leasejobs.store import results as store
from django_leasejobs.store.results import JobResult
from django_leasejobs.values import payloads


def pages(batch_id: int, total: int, *, return_errors: bool) -> Iterator[list[JobResult]]:
    """Yield every member, or raise. A fault that is known at the start raises before any page."""
    if (members := store.members_of(batch_id)) is None:
        raise _pruned(batch_id, total, total)
    stored, not_done = store.survey(members)
    if stored < total:
        raise _pruned(batch_id, total - stored, total)
    if not_done is not None and not return_errors and (member := store.of_job(not_done)):
        value_of(member, return_errors=False)
    missing = total
    while missing > 0:
        if not (page := store.first_page(members)):
            raise _pruned(batch_id, missing, total)
        members, missing = members._replace(first=page[-1].id + 1), missing - len(page)
        yield page


def value_of(member: JobResult, *, return_errors: bool) -> Any:
    if member.state == "done":
        return None if member.result is None else payloads.decode(member.result)
    # The text leaves out the member's error. It would be stored with the callback's failure, and
    # the admin masks only the callback's own secrets there.
    text = f"{member.name} #{member.id} is {member.state}, so it has no result."
    if not return_errors:
        text += " To go on without it, use results(return_errors=True)."
    failure = JobFailed(text, member.id, member.state, member.error or "")
    if return_errors:
        return failure
    raise failure


def _pruned(batch_id: int, missing: int, total: int) -> MembersPruned:
    return MembersPruned(
        f"{missing:,} of the {total:,} members of batch #{batch_id} are no longer stored. Members "
        "are kept until the batch's callbacks are done, but a worker of 0.1.0 prunes them sooner."
    )
