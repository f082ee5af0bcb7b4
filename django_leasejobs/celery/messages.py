"""How a task's message is stored: its arguments as the job's own, and the rest in `meta`.

An argument that a job cannot hold, such as a pickled object, is stored as a reference into the
message's body, which is then kept too. Only the attempt that runs the task decodes that body.
"""

import base64
import json
from collections.abc import Mapping
from typing import Any, NamedTuple, TypedDict

from celery import Celery
from kombu import serialization
from kombu.exceptions import ContentDisallowed
from kombu.utils import json as kombu_json

from django_leasejobs.values import payloads

_JSON = "application/json"
# The arguments of these types are stored readable. A project's own serializer may encrypt them.
_READABLE = {_JSON, "application/x-python-serialize", "application/x-msgpack", "application/x-yaml"}
_SHARED_TYPES = {"datetime", "date", "time", "decimal", "uuid"}
_REFERENCE = "$serialized"


class Body(TypedDict):
    content_type: str
    content_encoding: str
    base64: str


class Message(TypedDict, total=False):
    """`meta["celery"]`. A job that was not published by Celery has some of it, or none."""

    # Those of Celery's protocol 2 that are not null, and the caller's own.
    headers: dict[str, Any]
    properties: dict[str, Any]
    delivery: dict[str, Any]
    # The canvas: callbacks, errbacks, chain and chord. With a body, it is in there.
    embed: dict[str, Any]
    body: Body


class Call(NamedTuple):
    args: list[Any]
    kwargs: dict[str, Any]
    embed: dict[str, Any]


def store(app: Celery, body: bytes, content_type: str, encoding: str) -> tuple[Call, Body | None]:
    """The call as it is stored, and the body if that is needed to restore the call."""
    accept = accepted_types(app, content_type)
    if content_type == _JSON:
        args, kwargs, embed = json.loads(body, object_hook=_decode_shared_type)
    else:
        args, kwargs, embed = serialization.loads(body, content_type, encoding, accept=accept)
    embed = {key: value for key, value in (embed or {}).items() if value}
    fits = _is_storable if content_type == _JSON else is_plain
    if content_type in _READABLE and fits([list(args), kwargs, embed]):
        return Call(list(args), kwargs, embed), None

    def stored(place: int | str, value: object) -> object:
        return value if content_type in _READABLE and fits(value) else {_REFERENCE: place}

    call = Call(
        [stored(place, value) for place, value in enumerate(args)],
        {name: stored(name, value) for name, value in kwargs.items()},
        {},
    )
    text = base64.b64encode(body).decode()
    return call, Body(content_type=content_type, content_encoding=encoding, base64=text)


def restore(app: Celery, message: Message, args: list[Any], kwargs: dict[str, Any]) -> Call:
    """The call to make, given the job's arguments, which an operator may have edited."""
    if (body := message.get("body")) is None:
        return Call(args, kwargs, message.get("embed", {}))
    content_type, data = body["content_type"], base64.b64decode(body["base64"])
    accept = accepted_types(app, content_type)
    sent = Call(*serialization.loads(data, content_type, body["content_encoding"], accept=accept))

    def restored(value: Any) -> Any:
        if type(value) is not dict or value.keys() != {_REFERENCE}:
            return value
        place = value[_REFERENCE]
        return sent.args[place] if isinstance(place, int) else sent.kwargs[place]

    named = {name: restored(value) for name, value in kwargs.items()}
    return Call([restored(value) for value in args], named, sent.embed or {})


def is_plain(value: object) -> bool:
    """Whether the value is JSON's own, so that every serializer gives it back unchanged."""
    return _is_storable(value) and _has_plain_types(value)


def without_nulls(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _has_plain_types(value: Any) -> bool:
    if type(value) is list:
        return all(map(_has_plain_types, value))
    if type(value) is dict:
        return all(type(key) is str and _has_plain_types(item) for key, item in value.items())
    return type(value) in payloads.JSON_SCALARS


def _is_storable(value: object) -> bool:
    try:
        payloads.encode(value)
    except payloads.Unstorable:
        return False
    return True


def _decode_shared_type(tagged: dict[str, Any]) -> object:
    """Decode the types that jobs have too. Any other, which may need a query, is unstorable."""
    if tagged.keys() != {"__type__", "__value__"}:
        return tagged
    return kombu_json.object_hook(tagged) if tagged["__type__"] in _SHARED_TYPES else object()


def accepted_types(app: Celery, content_type: str) -> set[str]:
    accept: set[str] = serialization.prepare_accept_content(app.conf.accept_content)
    if content_type not in accept:
        raise ContentDisallowed(
            f"The task's arguments are {content_type}, which Celery's accept_content does not "
            "list. Add it there, or use another serializer."
        )
    return accept
