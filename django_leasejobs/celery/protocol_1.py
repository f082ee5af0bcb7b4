"""Convert a message from Celery's task_protocol 1, which has everything in its body, to 2."""

from typing import Any

from kombu import compression, serialization

from .app import get_app
from .messages import accepted_types

_CANVAS = ("callbacks", "errbacks", "chord")


def upgrade(sent: dict[str, Any]) -> dict[str, Any] | None:
    """None if the message is not a task."""
    headers, body, content_type = dict(sent["headers"]), sent["body"], sent["content_type"]
    if content_type not in serialization.registry.type_to_name:
        return None
    if method := headers.pop("compression", None):
        body = compression.decompress(body, method)
    accept = accepted_types(get_app(), content_type)
    fields = serialization.loads(body, content_type, sent["content_encoding"], accept=accept)
    if not isinstance(fields, dict) or not {"task", "id"} <= fields.keys():
        return None
    embed = {key: fields.pop(key, None) for key in _CANVAS}
    call = fields.pop("args", None) or (), fields.pop("kwargs", None) or {}, embed
    *_, body = serialization.dumps(call, serialization.registry.type_to_name[content_type])
    return sent | {"headers": headers | fields, "body": body}
