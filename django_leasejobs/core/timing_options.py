"""Checking `expires`, `debounce` and `debounce_max`, and the options that they rule out."""

from datetime import datetime
from typing import Any

from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.values.durations import to_seconds


def expiry(value: object, what: str, debounce: float | None = None) -> float:
    if isinstance(value, datetime):
        raise InvalidOption(f"{what} must be a duration. For a datetime, call using(expires=).")
    seconds = to_seconds(value, what, least=0.001)
    if debounce is not None and seconds <= debounce:
        raise InvalidOption(f"{what} must be longer than debounce, or no job could start.")
    return seconds


def with_debounce(values: dict[str, Any]) -> dict[str, Any]:
    """Check the options that go with `debounce`, and add the `key_until` that it implies."""
    quiet, most = values.get("debounce"), values.get("debounce_max")
    if quiet is None:
        if most is not None:
            raise InvalidOption("debounce_max limits the wait of debounce, so it needs debounce.")
        return values
    if values.get("key") is None:
        raise InvalidOption("debounce merges the enqueues of one key, so it needs key.")
    if values.get("key_until", "started") != "started":
        raise InvalidOption("debounce frees the key when the job starts. Leave key_until out.")
    if most is not None and most < quiet:
        raise InvalidOption("debounce_max must be at least as long as debounce.")
    if values.get("ordered_by") is not None:
        raise InvalidOption(
            "debounce merges and postpones jobs, so they cannot keep the order of ordered_by. "
            "Debounced jobs with one key already run in order."
        )
    if values.get("expires") is not None:
        expiry(values["expires"], "expires", quiet)
    return values | {"key_until": "started"}
