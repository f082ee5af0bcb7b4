"""A lower bound for the size of a value as JSON, found without encoding the value."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain


def least_digits(number: int) -> int:
    return number.bit_length() * 3 // 10 or 1


def exceeds(value: object, limit: int) -> bool:
    """Whether a value made of any sequences and mappings is sure to pass `limit` bytes."""
    # Each container is walked once, however often it appears. Keeping it keeps its id unique.
    measured: dict[int, tuple[int, object]] = {}

    def size(item: object, left: int) -> int:
        """The item's size with a comma after it, or any number above `left`."""
        if isinstance(item, int):
            return least_digits(item) + 1
        if isinstance(item, str | bytes):
            return len(item) + 3
        if not isinstance(item, Mapping | Sequence):
            return 2
        if id(item) not in measured:
            parts: Iterable[object] = (
                chain(item, item.values()) if isinstance(item, Mapping) else item
            )
            total = 2
            for part in parts:
                if (total := total + size(part, left - total)) > left:
                    break
            measured[id(item)] = total, item
        return measured[id(item)][0]

    return size(value, limit + 1) > limit + 1
