"""The special limit keys of jobs that wait for their turn or in their line, not for a limit.

No handler's name has a comma, so a worker that knows only limits leaves these jobs alone.
"""

# The job is fair, and under no limit: see `store.turns`.
TURN = ",turn"
# The job is ordered, and does not hold its line yet: see `store.lines`.
LINE = ",line"
NOT_LIMITS = (TURN, LINE)


def kind_of_wait(state: str, limit_key: str | None) -> str:
    """The name under which workers look for a job in this state. `fragments.KIND` is its SQL."""
    if limit_key == LINE:
        return "line"
    return "fair" if state == "blocked" and limit_key == TURN else state
