"""How long a failed job waits before its next attempt."""

import logging
import random
from collections.abc import Callable

from django_leasejobs.values.durations import Duration, to_seconds

Backoff = float | Callable[[int], Duration]

DEFAULT = 5.0
CEILING = 3600.0
JITTER = 0.25

logger = logging.getLogger("django_leasejobs")


def doubling(first: float, failures: int, chance: float) -> float:
    """The delay after `failures` failures. `chance`, from 0 to 1, spreads the retries out.

    A first delay above the ceiling is kept, and does not grow.
    """
    ceiling = max(CEILING, first)
    delay = min(first * 2.0 ** min(failures - 1, 64), ceiling)
    # Never sooner than asked for, except near the ceiling, which leaves no room above.
    spread = delay * JITTER * chance
    return delay + spread if delay + spread <= ceiling or first > CEILING else delay - spread


def retry_delay(backoff: Backoff, failures: int) -> float:
    """Apply a handler's `backoff`. If the function fails, the default is used."""
    if callable(backoff):
        try:
            return to_seconds(backoff(failures), "The value that backoff returned")
        except BaseException:
            logger.exception("The backoff function failed, so the default is used.")
            backoff = DEFAULT
    return doubling(backoff, failures, random.random())
