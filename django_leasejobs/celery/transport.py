"""The kombu transport for `leasejobs://`. It only publishes, since `runjobs` claims the jobs."""

from importlib import metadata
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from kombu.transport import virtual

from . import protocol_1
from .publishing import publish


class Channel(virtual.Channel):  # type: ignore[misc]
    do_restore = False

    def prepare_message(
        self,
        body: object,
        priority: object = None,
        content_type: str | None = None,
        content_encoding: str | None = None,
        headers: dict[str, Any] | None = None,
        properties: dict[str, Any] | None = None,
    ) -> dict[str, Any]:
        return {
            "body": body,
            "priority": priority,
            "content_type": content_type,
            "content_encoding": content_encoding,
            "headers": headers or {},
            "properties": properties or {},
        }

    def basic_publish(
        self, message: dict[str, Any], exchange: str, routing_key: str, **kwargs: object
    ) -> None:
        if exchange.startswith("celeryev"):  # Events are for monitors, and none can listen.
            return
        is_protocol_2 = {"task", "id"} <= message["headers"].keys()
        if (task := message if is_protocol_2 else protocol_1.upgrade(message)) is None:
            raise ImproperlyConfigured(
                f"leasejobs:// carries only tasks, and this message to the exchange {exchange!r} "
                "is not one. Send it through a broker of its own."
            )
        publish(task, exchange, routing_key)

    def basic_consume(self, *args: object, **kwargs: object) -> None:
        raise ImproperlyConfigured(
            "Nothing can consume from leasejobs://. Run `manage.py runjobs` in place of "
            "`celery worker`, and use the admin in place of Flower."
        )

    _get = _purge = basic_consume

    def _size(self, queue: str) -> int:
        return 0


class Transport(virtual.Transport):  # type: ignore[misc]
    Channel = Channel
    driver_type = driver_name = "leasejobs"

    @property
    def default_connection_params(self) -> dict[str, object]:
        """None, or kombu would warn that it falls back on localhost."""
        return {}

    def driver_version(self) -> str:
        return metadata.version("django-leasejobs")
