"""Notifications on their way from the listener's thread to the coordinator's loop."""

import math
import time
from collections.abc import Callable

from django_leasejobs.store import notify


class Notifications:
    """A sender pauses after each NOTIFY, so `take` repeats a topic until that pause is over."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._received: set[str] = set()  # A set, so that it stays small while the loop waits.
        self._again_at: dict[str, float] = {}
        self._quiet_until: dict[str, float] = {}

    def add(self, topic: str) -> None:
        self._received.add(topic)
        self._wake()

    @property
    def due(self) -> float:
        return min(self._again_at.values(), default=math.inf)

    def take(self) -> set[str]:
        now = time.monotonic()
        topics = {topic for topic, at in self._again_at.items() if at <= now}
        for payload in [self._received.pop() for _ in range(len(self._received))]:
            topics.add(topic := payload.removeprefix(notify.BUSY))
            until = now + (notify.QUIET if payload == topic else notify.QUIET_WHEN_BUSY)
            self._quiet_until[topic] = max(until, self._quiet_until.get(topic, 0.0))
        for topic in topics:
            if now < self._quiet_until[topic]:
                self._again_at[topic] = now + notify.QUIET + 0.005
            else:
                del self._again_at[topic], self._quiet_until[topic]
        return topics
