"""What waits for a task: the later steps of its chain, and the chords that these are in."""

from collections.abc import Iterable
from typing import Any, NamedTuple

Step = dict[str, Any]


class ChordRef(NamedTuple):
    """A chord that a task is a member of."""

    group_id: str
    body: Step


def flat(chain: Iterable[Step] | None) -> list[Step]:
    """Copies of the steps, each followed by all that it holds, however deeply."""
    steps = []
    for step in chain or ():
        kind, parts, options = step.get("subtask_type"), step["kwargs"], dict(step["options"])
        steps.append({**step, "kwargs": {}, "options": options})
        if kind == "chord":
            steps += _header(parts["header"]) + flat(filter(None, [parts.get("body")]))
        elif kind in {"chain", "group"}:
            steps += flat(parts["tasks"])
        if kind == "group":  # A chord around it counts the group's members, and not the group.
            options.pop("chord", None)
    return steps


def _header(header: Step | Iterable[Step]) -> list[Step]:
    """The members of a chord that has not begun. It has no count yet, so they are taken out."""
    steps = flat([header] if isinstance(header, dict) else header)
    take_out_of_chords(step["options"] for step in steps)
    return steps


def take_out_of_chords(all_options: Iterable[dict[str, Any]]) -> list[ChordRef]:
    """Take the steps that have these options out of their chords, and return each chord once."""
    chords = {}
    for options in all_options:
        body, group_id = options.pop("chord", None), options.get("group_id")
        if body and group_id:
            chords[group_id] = ChordRef(group_id, body)
    return list(chords.values())
