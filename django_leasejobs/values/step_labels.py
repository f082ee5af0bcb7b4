"""How people name one record of a workflow, in messages and in `replay(from_step=)`."""

# Starts the key of a step that concurrent code called, which is a digest of its arguments.
BRANCH = "~"


def step_label(kind: str, name: str, key: str, number: int) -> str:
    """Such as "shop.jobs.charge", "shop.jobs.remind#2" or "undo shop.jobs.ship[17]"."""
    label = f"undo {name}" if kind == "undo" else name
    return label + (f"[{key}]" if key else "") + (f"#{number}" if number > 1 else "")
