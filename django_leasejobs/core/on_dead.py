"""Checking the `on_dead` option where it is declared. `store.on_dead` enqueues its job."""

from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.store import on_dead

from .handler_spec import HandlerSpec
from .options import OnDead


def plain(handler: HandlerSpec) -> OnDead:
    """The handler as data that any worker can enqueue."""
    try:
        handler.parameters.check([1], {})
    except InvalidArguments:
        raise InvalidOption(
            f"{handler.name}{handler.parameters.signature} must take one positional argument, "
            "the dead job's id."
        ) from None
    if handler.options.debounce is not None:
        raise InvalidOption(f"{handler.name} is debounced, but each death needs a job of its own.")
    if handler.options.ordered_by is not None:
        raise InvalidOption(
            f"{handler.name} has ordered_by, but a death is recorded where no line can be worked "
            "out. Name a plain handler that enqueues it."
        )
    return OnDead(handler.name, on_dead.encode(handler.settings, limited=handler.limited))
