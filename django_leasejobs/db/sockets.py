"""Waiting for sockets, on any platform."""

import select
from collections.abc import Collection


def readable(sockets: Collection[int], timeout: float) -> list[int]:
    """The descriptors that have something to read, or have been closed by their peers."""
    if not hasattr(select, "poll"):  # Windows. Elsewhere `select` refuses descriptors over 1,023.
        return select.select(sockets, [], [], timeout)[0]
    poll = select.poll()
    for fd in sockets:
        poll.register(fd, select.POLLIN)
    return [fd for fd, _ in poll.poll(timeout * 1000)]
