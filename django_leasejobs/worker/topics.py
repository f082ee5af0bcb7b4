"""Notifications on their way from the listener's thread to the coordinator's loop."""

import math
import time
from collections import deque

from django_leasejobs.store import notify

from .alarm import Alarm


class Topics:
    """Senders keep quiet for a moment after a topic, so each is given again after that."""

    def __init__(self, alarm: Alarm) -> None:
        self._alarm = alarm
        self._heard: deque[str] = deque()
        self._again_at: dict[str, float] = {}

    def hear(self, topic: str) -> None:
        self._heard.append(topic)
        self._alarm.ring()

    @property
    def due(self) -> float:
        return min(self._again_at.values(), default=math.inf)

    def take(self) -> set[str]:
        now = time.monotonic()
        heard = {self._heard.popleft() for _ in range(len(self._heard))}
        again = {topic for topic, at in self._again_at.items() if at <= now}
        for topic in again:
            del self._again_at[topic]
        self._again_at |= dict.fromkeys(heard, now + notify.THROTTLE + 0.005)
        return heard | again
