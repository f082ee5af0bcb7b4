"""A value in the app's result serializer, as text for a column."""

import base64
from typing import Any

from celery.backends.base import Backend
from kombu.utils.encoding import ensure_bytes


def encode(backend: Backend, value: object) -> str:
    return base64.b64encode(ensure_bytes(backend.encode(value))).decode()


def decode(backend: Backend, text: str) -> Any:
    """This refuses a serializer that `result_accept_content` does not list."""
    return backend.decode(base64.b64decode(text))
