"""InvalidOption is defined here because `exceptions` imports `values`, which raises it."""


class InvalidOption(TypeError, ValueError):
    """An option is unknown, of the wrong type or out of range."""

    __module__ = "django_leasejobs.exceptions"  # Failures store this public path.
