"""One line of the report: how serious it is, what it is about, and what is different."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Level = Literal["error", "warning", "note"]

_MAX_NAMED = 5


@dataclass(frozen=True, slots=True)
class Difference:
    """An error cannot run here. A warning may need a change, and a note only informs.

    It never holds a setting's value, which may be a password.
    """

    level: Level
    subject: str
    text: str
    #: All the tasks or entries that it is about. `subject` names only the first few.
    names: tuple[str, ...] = ()


def about(names: Iterable[str], level: Level, what: str, text: str) -> list[Difference]:
    """One difference for all of these tasks or entries, or none if there are none."""
    if not (ordered := tuple(sorted(names))):
        return []
    more = f" and {len(ordered) - _MAX_NAMED} more" if len(ordered) > _MAX_NAMED else ""
    return [Difference(level, f"{what} {', '.join(ordered[:_MAX_NAMED])}{more}", text, ordered)]
