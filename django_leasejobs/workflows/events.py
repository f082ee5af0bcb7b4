"""`send`."""

from datetime import timedelta

from asgiref.sync import sync_to_async

from django_leasejobs import conf
from django_leasejobs.core.middleware import current_scope
from django_leasejobs.exceptions import InvalidArguments
from django_leasejobs.store import waits
from django_leasejobs.values import payloads
from django_leasejobs.values.durations import Duration, to_seconds
from django_leasejobs.values.scopes import scoped
from django_leasejobs.values.text import clean_key, clean_scope

KEEP = timedelta(days=90)


def send(event: str, data: object = None, *, keep: Duration | None = KEEP) -> bool:
    """Store an event, in the caller's transaction if there is one. Return whether it is the first.

    Any number of jobs may wait for it, before or after. With `keep=None` it is kept for ever.
    """
    return send_in_scope(event, data, scope=current_scope(), keep=keep)


async def asend(event: str, data: object = None, *, keep: Duration | None = KEEP) -> bool:
    return await sync_to_async(send)(event, data, keep=keep)


def send_in_scope(
    event: str, data: object = None, *, scope: str | None = None, keep: Duration | None = KEEP
) -> bool:
    """`workflows.send` for an operator, who names the scope and is not in it."""
    name = clean_key(event, "send's event")
    scope = None if scope is None else clean_scope(scope, "The event's scope")
    seconds = None if keep is None else to_seconds(keep, "send's keep", least=1)
    try:
        text = None if data is None else payloads.encode(data, conf.config().max_payload)
    except payloads.Unstorable as error:
        raise InvalidArguments(f"The event {name}: {error.about('its data')}") from None
    return waits.send(scoped(scope, name), text, seconds)
