"""How long a job has to stop, once it has been asked."""


def escalation(grace: float) -> tuple[float, float]:
    """How long after a job was asked to stop its runner gets no more jobs, and is then killed."""
    # A little under the grace, so that the job has really stopped within it.
    end_after = max(grace - 0.5, grace / 2)
    return min(1.0, end_after), end_after


def notice(lease: float) -> float:
    """How long before its lease ends a job that must not overlap is asked to stop."""
    return min(lease / 4, 5.0)
