"""`replay(from_step=)`: finding the record to go back to, in each job."""

from django_leasejobs.exceptions import InvalidArguments
from django_leasejobs.models import DeadLetter, Step
from django_leasejobs.values.step_labels import step_label
from django_leasejobs.values.text import shown, suggestion


def plan(batches: list[list[int]], from_step: object) -> dict[int, int]:
    """For each letter's job, the position of that step. Raise if any job cannot go back to it."""
    if not isinstance(from_step, str) or not (wanted := from_step.strip()):
        raise InvalidArguments(f"from_step must be the name of a step, not {shown(from_step)}.")
    positions = {}
    for ids in batches:
        letters = DeadLetter.objects.filter(pk__in=ids, closed_at=None)
        for job_id, stage in letters.values_list("job_id", "job__workflow"):
            if stage == "undoing":
                raise InvalidArguments(
                    f"Job #{job_id} has begun to undo its steps, so it cannot go back to one. "
                    "Nothing was replayed. A plain replay goes on undoing."
                )
            positions[job_id] = _position(job_id, wanted)
    return positions


def _position(job_id: int, wanted: str) -> int:
    """The position of the step with this label. A unique label needs no module."""
    records = Step.objects.filter(job_id=job_id).exclude(kind="start_over").order_by("-position")
    rows = records.values_list("kind", "name", "key", "number", "position")
    labels = {step_label(kind, name, key, number): at for kind, name, key, number, at in rows}
    found = [wanted] if wanted in labels else [x for x in labels if x.endswith(f".{wanted}")]
    if len(found) == 1:
        return labels[found[0]]
    if found:
        problem = f"several steps {shown(wanted)}: {', '.join(sorted(found)[:5])}."
    else:
        short = [label.rpartition(".")[2] for label in labels]
        problem = f"no step {shown(wanted)}.{suggestion(wanted, [*labels, *short])}"
    raise InvalidArguments(f"Job #{job_id} has {problem} Nothing was replayed.")
