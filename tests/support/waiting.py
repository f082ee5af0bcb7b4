"""Waiting for something that another process or thread does."""

import inspect
import time

# Generous, since it is only spent in full by a test that fails.
TIMEOUT = 60.0


def wait_for(predicate, timeout=TIMEOUT, *, what=None):
    """Call `predicate` until it returns something true, and return that.

    On a timeout the test fails with `what` (text, or a function that returns text), or else
    with the predicate's source.
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := predicate()):
        if time.monotonic() > deadline:
            wanted = what() if callable(what) else what or _source(predicate)
            raise AssertionError(f"Waited {timeout:g} s for {wanted}\nLast value: {value!r:.500}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value


def _source(predicate):
    try:
        return inspect.getsource(predicate).strip()
    except (OSError, TypeError):
        return repr(predicate)
