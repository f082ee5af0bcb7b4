"""`breakpoint()` in a runner, which has no terminal for pdb to read from."""

import os
import sys

_NEED_A_TERMINAL = {"", "pdb.set_trace", "ipdb.set_trace"}


def refuse() -> None:
    """Make it fail the job. A remote debugger and PYTHONBREAKPOINT=0 work as they are."""
    chosen = os.environ.get("PYTHONBREAKPOINT", "")
    if sys.breakpointhook is sys.__breakpointhook__ and chosen in _NEED_A_TERMINAL:
        sys.breakpointhook = _raise


def _raise(*args: object, **kwargs: object) -> None:
    raise RuntimeError(
        "breakpoint() cannot work in this worker, whose jobs run without a terminal. "
        "Use `manage.py runjobs --inline`."
    )
