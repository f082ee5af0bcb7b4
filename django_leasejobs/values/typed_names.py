"""Which known name a person means. These are pure functions."""

from collections.abc import Collection


def queue_meant(typed: str, known: Collection[str]) -> str:
    """The one known name that differs from `typed` only in case, or else `typed` itself."""
    alike = [name for name in known if name.casefold() == typed.casefold()]
    return alike[0] if len(alike) == 1 else typed


def names_ending_in(typed: str, known: Collection[str]) -> list[str]:
    """`typed` if it is known. Otherwise the known names that end in it, in any case."""
    if typed in known:
        return [typed]
    ending = f".{typed.casefold()}"
    return sorted(name for name in known if f".{name.casefold()}".endswith(ending))
