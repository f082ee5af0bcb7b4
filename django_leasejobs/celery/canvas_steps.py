"""What waits for a task: the later steps of its chain, and the chords that these are in."""

from collections.abc import Iterable
from typing import Any, NamedTuple

Step = dict[str, Any]


class Place(NamedTuple):
    """A chord that a task is a member of."""

    group_id: str
    body: Step


def flat(chain: Iterable[Step] | None) -> list[Step]:
    """Copies of the steps, with the body of each chord and the steps of each inner chain."""
    steps = []
    for step in chain or ():
        steps.append({**step, "kwargs": {}, "options": dict(step["options"])})
        if step.get("subtask_type") == "chord" and (body := step["kwargs"].get("body")):
            steps += flat([body])
        elif step.get("subtask_type") == "chain":
            steps += flat(step["kwargs"]["tasks"])
    return steps


def take_places(all_options: Iterable[dict[str, Any]]) -> list[Place]:
    """Take the steps that have these options out of their chords, and return those chords."""
    places = [Place(each.get("group_id") or "", each.pop("chord", None)) for each in all_options]
    return [place for place in places if all(place)]
