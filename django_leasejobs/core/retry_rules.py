"""`retry_on` and `give_up_on`: which exceptions make a job dead at once."""

from django_leasejobs.exceptions import GiveUp, InvalidOption, JobLost, JobTimeout, Retry, Snooze
from django_leasejobs.values.text import shown

ErrorClasses = tuple[type[BaseException], ...]

# What each option cannot list, because the handler has already said what it wants.
_OVERRULED_BY = {"retry_on": (GiveUp,), "give_up_on": (Retry, Snooze)}


def read_classes(value: object, what: str) -> ErrorClasses:
    """Check either option. As in `except`, one class needs no list around it."""
    classes = tuple(value) if isinstance(value, list | tuple | set | frozenset) else (value,)
    for cls in classes:
        if not (isinstance(cls, type) and issubclass(cls, BaseException)):
            raise InvalidOption(f"{what} takes exception classes, not {shown(cls)}.")
        if issubclass(cls, BaseExceptionGroup):
            raise InvalidOption(
                f"{what} cannot list {cls.__name__}, because a group is opened. "
                "List the exceptions that it may hold."
            )
        if issubclass(cls, _OVERRULED_BY[what]):
            raise InvalidOption(f"{what} cannot list {cls.__name__}, which means the opposite.")
    return classes


def check(retry_on: ErrorClasses | None, give_up_on: ErrorClasses) -> None:
    """Refuse a class of `retry_on` that could never be retried."""
    for cls in retry_on or ():
        for final in give_up_on:
            by_name_only = issubclass(cls, JobTimeout | JobLost | Retry | Snooze)
            if cls is final or (issubclass(cls, final) and not by_name_only):
                raise InvalidOption(
                    f"retry_on lists {cls.__name__}, but give_up_on lists {final.__name__}, "
                    "which includes it and wins. Remove one of the two."
                )


def is_final(error: BaseException, retry_on: ErrorClasses | None, give_up_on: ErrorClasses) -> bool:
    """Whether the lists rule out a retry after this ordinary error."""
    return isinstance(error, give_up_on) or not (retry_on is None or isinstance(error, retry_on))
