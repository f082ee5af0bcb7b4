"""Pieces of SQL that find the members of a batch by their index."""

from django_leasejobs.values.states import UNFINISHED


def not_done(batch_id: str) -> str:
    """The members that are not done, in the words of their index, as SQLite needs."""
    return f"leasejobs_job AS member WHERE batch_id = {batch_id} AND NOT (state = 'done')"


def in_state(batch_id: str, state: str, condition: str = "true") -> str:
    # A range and an order, which only the members' index can give, whatever the statistics say.
    # Backwards, because the entries of members that have moved on pile up at the front.
    return f"""SELECT id FROM {not_done(batch_id)}
        AND state BETWEEN '{state}' AND '{state}' AND {condition} ORDER BY state DESC"""


def has_open_letter(job: str) -> str:
    return f"""(SELECT closed_at IS NULL FROM leasejobs_deadletter
        WHERE job_id = {job}.id ORDER BY token DESC LIMIT 1)"""


def pending(batch_id: str) -> str:
    """The id of a member that waits or runs, or NULL."""
    # The states come in the order in which their jobs are likely to outlast one another.
    return f"coalesce({', '.join(f'({in_state(batch_id, s)} LIMIT 1)' for s in UNFINISHED)})"
