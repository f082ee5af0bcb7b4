"""A fork leaves threads behind. Without a `QueueListener`'s, a project's log would stay empty."""

import gc
import queue
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from logging.handlers import QueueListener


def running() -> list[QueueListener]:
    """The listeners that read a queue of this process alone."""
    # Not isinstance, which would make a lazy object evaluate itself.
    listeners = [item for item in gc.get_objects() if issubclass(type(item), QueueListener)]
    return [
        listener
        for listener in listeners
        if vars(listener).get("_thread")
        and type(listener.queue) in {queue.Queue, queue.SimpleQueue}
    ]


@contextmanager
def restarted(listeners: list[QueueListener]) -> Iterator[None]:
    with ExitStack() as stack:
        for listener in listeners:
            records = listener.queue
            if isinstance(records, queue.Queue):
                # The lost thread still counts as waiting, and would be woken in place of ours.
                vars(records).update(vars(queue.Queue(records.maxsize)))
            vars(listener)["_thread"] = None
            listener.start()
            stack.callback(listener.stop)
        yield
