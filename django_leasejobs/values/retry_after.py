"""The delay of `Retry`, in the forms that a Retry-After header has."""

import re
import time
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime

from .durations import LONGEST, to_seconds
from .errors import InvalidOption
from .text import shown


def read_delay(value: object) -> float | None:
    """Seconds from now, or None for no value. A date that has passed gives 0."""
    if not isinstance(value, str):
        return None if value is None else to_seconds(value, "Retry's delay")
    if not (text := value.strip()):
        return None
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        return min(float(text), LONGEST)
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(text)
        seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time()
        return min(max(seconds, 0.0), LONGEST)
    raise InvalidOption(
        f"Retry's delay must be seconds, a timedelta or an HTTP date, not {shown(value)}."
    )
