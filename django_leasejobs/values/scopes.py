"""How a key is made private to a scope: it is stored with the scope in front of it.

One unique index then serves every scope, and enqueuers that know of no scope still find it.
"""

# A scope is printable, so it never contains this.
SEPARATOR = "\x1f"


def scoped(scope: str | None, key: str) -> str:
    """The stored form of a key, or of another value that is private to a scope."""
    if scope is None and not key.startswith(SEPARATOR):
        return key
    return f"{SEPARATOR}{scope or ''}{SEPARATOR}{key}"


def unscoped(stored: str) -> tuple[str | None, str]:
    """The scope and the key that `scoped` was given."""
    if stored.startswith(SEPARATOR):
        scope, found, key = stored[1:].partition(SEPARATOR)
        if found:
            return scope or None, key
    return None, stored


def limit_as_written(limit_key: str) -> str:
    """A handler's name and any `limit_by` value, without the scope."""
    name, space, value = limit_key.partition(" ")
    return name + space + unscoped(value)[1]
