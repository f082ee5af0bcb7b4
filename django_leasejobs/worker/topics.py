"""Notifications on their way from the listener's thread to the coordinator's loop."""

import math
import time
from collections import deque

from django_leasejobs.store import notify

from .alarm import Alarm


class Topics:
    """Each topic is given when it is heard, and again for as long as its sender keeps quiet."""

    def __init__(self, alarm: Alarm) -> None:
        self._alarm = alarm
        self._heard: deque[str] = deque()
        self._again_at: dict[str, float] = {}
        self._quiet_until: dict[str, float] = {}

    def hear(self, topic: str) -> None:
        self._heard.append(topic)
        self._alarm.ring()

    @property
    def due(self) -> float:
        return min(self._again_at.values(), default=math.inf)

    def take(self) -> set[str]:
        now = time.monotonic()
        topics = {topic for topic, at in self._again_at.items() if at <= now}
        for said in [self._heard.popleft() for _ in range(len(self._heard))]:
            topics.add(topic := said.removeprefix(notify.BUSY))
            until = now + (notify.QUIET if said == topic else notify.QUIET_WHEN_BUSY)
            self._quiet_until[topic] = max(until, self._quiet_until.get(topic, 0.0))
        for topic in topics:
            if now < self._quiet_until[topic]:
                self._again_at[topic] = now + notify.QUIET + 0.005
            else:
                del self._again_at[topic], self._quiet_until[topic]
        return topics
