"""Tuning: planning a small statement costs several times as much as running it, so keep the plan.

The driver can prepare only a message of one statement. PREPARE and EXECUTE work in any message.
"""

from collections.abc import Callable
from itertools import count
from weakref import WeakKeyDictionary

from .parameters import numbered
from .planner import Planner


class KeptPlans:
    """The statements that one session has prepared."""

    def __init__(self) -> None:
        # A plan is made under the planner settings of its first use, so those are part of its key.
        self._calls: dict[tuple[str, Planner], str | None] = {}
        self._numbers = count(1)

    def call(self, statement: str, planner: Planner, send: Callable[[str], object]) -> str:
        """What to send in place of a statement. It is prepared when it comes a second time."""
        key = statement, planner
        if call := self._calls.get(key):
            return call
        if key not in self._calls:
            self._calls[key] = None
            return statement
        name, (text, names) = f"leasejobs_{next(self._numbers)}", numbered(statement)
        send(f"PREPARE {name} AS {text}")
        arguments = ", ".join(f"%({each})s" for each in names)
        call = self._calls[key] = f"EXECUTE {name} ({arguments})" if names else f"EXECUTE {name}"
        return call


# By the driver's connection, for each that `session.prepare_session` has set up.
kept_plans: WeakKeyDictionary[object, KeptPlans] = WeakKeyDictionary()
