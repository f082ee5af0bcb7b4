"""How many of a batch's members are in each state, and what they returned."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from typing import Any

from asgiref.sync import sync_to_async

from . import member_results


@dataclass(frozen=True, slots=True)
class BatchCounts:
    """A batch's members by state. A pruned member counts in the state that it ended in."""

    id: int
    total: int
    done: int
    #: Dead-lettered, whether the letter is open or discarded.
    dead: int
    cancelled: int
    #: Jobs that were left out because their keys were taken. They are not part of `total`.
    duplicates: int

    @property
    def pending(self) -> int:
        """The members that wait or run."""
        return self.total - self.done - self.dead - self.cancelled

    def results(self, *, return_errors: bool = False) -> Iterator[Any]:
        """Yield what each member returned, in the order of adding, in flat memory.

        A member that is not done raises JobFailed, or with `return_errors` gives that exception in
        its place. If a member is no longer stored, this raises MembersPruned.
        """
        for page in member_results.pages(self.id, self.total, return_errors=return_errors):
            for member in page:
                yield member_results.value_of(member, return_errors=return_errors)

    async def aresults(self, *, return_errors: bool = False) -> AsyncIterator[Any]:
        """`results`, for `async for`."""
        pages = member_results.pages(self.id, self.total, return_errors=return_errors)
        while page := await sync_to_async(lambda: next(pages, None))():
            for member in page:
                yield member_results.value_of(member, return_errors=return_errors)
