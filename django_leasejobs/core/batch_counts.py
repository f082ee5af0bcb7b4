"""How many of a batch's members are in each state."""

from dataclasses import dataclass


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
