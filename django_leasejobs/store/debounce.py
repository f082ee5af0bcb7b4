"""Debounced jobs. Enqueues merge into the job that holds their key, until that job starts.

The next enqueue then makes a new job, which waits for the earlier one to end. So the last arguments
are the last to run. A merge locks the row until the caller's transaction ends, and a start needs
that lock, so a run sees the data of every enqueue that it stands for.
"""

from collections.abc import Callable, Iterable, Sequence

from django_leasejobs.db import Database, database
from django_leasejobs.db.planner import STOP_EARLY

from .claim import Claim, claim_columns, to_claims
from .fence import lease_table, may_start

_LOCK_SPACE = 0x6C6A6462  # "ljdb": separates our advisory locks from the project's
# As `leases.start` does, a start waits briefly for an enqueue that has locked its row.
_START_LOCK_WAIT = 0.1
# The limits on how long a job waits before it looks again whether the earlier run has ended.
_SOONEST, _LATEST = 0.2, 30.0

# A member is cancelled with its batch, so it must not stand for an enqueue from outside the batch.
_TAKES_MERGES = """leasejobs_job.debounce_count IS NOT NULL AND leasejobs_job.finished_at IS NULL
    AND coalesce(leasejobs_job.batch_id = %(batch_id)s, leasejobs_job.batch_id IS NULL)"""
# These say where a job waits. They change together: a job with a `turn_key` must have a limit key.
_PLACE = ("limit_key", "turn_key", "turn_subkey")
# A merged job keeps these columns. It takes the others from the last enqueue.
_KEPT = {"id", "name", "key", "key_held", "batch_id", "enqueued_at", "debounce_count"}


def first_wait(db: Database, values: dict[str, str]) -> dict[str, str]:
    """The SQL that replaces some of a new job's `values`. A job with no key is not debounced."""
    quiet_at = f"{db.greatest}({values['due_at']}, {db.after('%(debounce)s')})"
    changed = {"run_at": quiet_at, "due_at": quiet_at, "state": "'scheduled'"}
    keyed = f"CASE WHEN {values['key']} IS NOT NULL THEN"
    chosen = {name: f"{keyed} {sql} ELSE {values[name]} END" for name, sql in changed.items()}
    return chosen | {"debounce_count": f"{keyed} 1 END"}


def merge(db: Database, columns: Iterable[str], not_before: str | None, *, has_max: bool) -> str:
    """What an insert of `columns` does on conflict. `not_before` is the enqueue's own time."""
    run_at = db.after("%(debounce)s")
    if has_max:
        latest = db.after(f"{db.seconds_until('leasejobs_job.enqueued_at')} + %(debounce_max)s")
        run_at = f"{db.least}({run_at}, {latest})"
    if not_before:
        run_at = f"{db.greatest}({run_at}, {not_before})"
    # A column that this enqueue leaves out must not keep an earlier enqueue's value.
    taken = sorted({*columns, "meta", "expires_at", "on_dead", "declined"} - _KEPT)
    values = {name: f"excluded.{name}" for name in taken} | {"run_at": run_at, "due_at": run_at}
    values["debounce_count"] = "leasejobs_job.debounce_count + 1"
    # A claimed job stays under the limit that admitted it. Its `start` learns of the merge.
    if_claimed = "CASE WHEN leasejobs_job.leased_until IS NOT NULL THEN"
    values |= {
        name: f"{if_claimed} leasejobs_job.{name} ELSE excluded.{name} END" for name in _PLACE
    }
    values["state"] = f"""{if_claimed} 'leased' WHEN {run_at} > {db.now} THEN 'scheduled'
        WHEN excluded.limit_key IS NULL THEN 'ready' ELSE 'blocked' END"""
    changes = ", ".join(f"{name} = {sql}" for name, sql in values.items())
    return f"DO UPDATE SET {changes} WHERE {_TAKES_MERGES}"


def free_keys(
    db: Database,
    keys: Sequence[str | None],
    name: str,
    aliases: Sequence[str],
    batch_id: int | None,
) -> None:
    """Take these keys from holders that this enqueue cannot merge into.

    A holder from before its handler was debounced is counted as debounced, to be waited for.
    """
    statement = f"""
        UPDATE leasejobs_job SET
            key_held = false, key_expires_at = NULL, debounce_count = coalesce(debounce_count, 1)
        WHERE key_held AND {db.among("key", db.listed("%(keys)s", "text"))}
          AND name IN ({db.listed("%(names)s", "text")})
          AND NOT (name = %(name)s AND {_TAKES_MERGES})"""
    db.write(statement, keys=list(keys), name=name, names=[name, *aliases], batch_id=batch_id)


def _earlier_runs(db: Database) -> str:
    """The jobs that `leasejobs_job` waits for, as a table `other` with its condition.

    The key's holder is always the latest. A job that has started comes first whatever its place,
    which matters when an earlier one is replayed. The parameter `names` has the handler's names.
    """
    names = db.listed("%(names)s", "text")
    return f"""leasejobs_job AS other
        WHERE other.key = leasejobs_job.key
          AND other.debounce_count IS NOT NULL AND other.finished_at IS NULL
          AND other.id <> leasejobs_job.id AND other.name IN ({names})
          AND ((NOT other.key_held AND (leasejobs_job.key_held OR other.id < leasejobs_job.id))
            OR (other.leased_until IS NOT NULL AND coalesce(other.unstarted_token, 0) <> other.token
          ))"""


def _is_next(db: Database) -> str:
    return f"(SELECT other.id FROM {_earlier_runs(db)} LIMIT 1) IS NULL"


def start(claim: Claim, names: Sequence[str]) -> Claim | None:
    """`leases.start` for a debounced job. Return the job as it is now, or None if it must wait.

    It waits for an earlier run, and for the time that an enqueue since the claim has given it.
    """
    db = database()
    rows = lease_table(db, [claim.lease])
    # Starts under one key take turns, so that each sees whether the other has been stored.
    turn = db.advisory_lock(_LOCK_SPACE, "hashtext(key)", "leasejobs_job WHERE id = %(id)s")
    statement = f"""
        UPDATE leasejobs_job SET unstarted_token = NULL, key_held = false
        FROM {rows.sql} WHERE {db.same_job} AND {may_start(db)} AND {_is_next(db)}
          AND (debounce_count = %(count)s OR run_at <= {db.now})
        RETURNING {claim_columns(db)}"""
    started = db.write(
        *turn, statement, planner=STOP_EARLY, lock_timeout=_START_LOCK_WAIT, read_committed=True,
        id=claim.id, count=claim.debounce_count, names=list(names), **rows.params,
    )  # fmt: skip
    return next(iter(to_claims(started)), None)


def earlier_runs(job_id: int, names: Sequence[str]) -> list[int]:
    """The ids of the jobs that must end before this one starts."""
    return sorted(_read_earlier(job_id, names))


def held_back(names_of: Callable[[str], Sequence[str]]) -> list[int]:
    """Every job that waits for an earlier run. `names_of` gives a handler's names from any one."""
    db = database()
    unfinished = "FROM leasejobs_job WHERE debounce_count IS NOT NULL AND finished_at IS NULL"
    statement = f"SELECT id {unfinished} AND name = %(name)s AND NOT {_is_next(db)}"
    return [
        job_id
        for (name,) in db.read(f"SELECT DISTINCT name {unfinished}")
        for (job_id,) in db.read(statement, name=name, names=list(names_of(name)))
    ]


def seconds_to_wait(job_id: int, names: Sequence[str]) -> float:
    """When a job that was not allowed to start should try again."""
    db = database()
    own = f"SELECT {db.seconds_until('run_at')} FROM leasejobs_job WHERE id = %(id)s"
    waits = [0.0, *(seconds for (seconds,) in db.read(own, id=job_id))]
    if earlier := _read_earlier(job_id, names).values():
        waits.append(min(max(_SOONEST, *earlier), _LATEST))
    return max(waits)


def _read_earlier(job_id: int, names: Sequence[str]) -> dict[int, float]:
    """For each earlier run: the seconds until it is due, or a tenth of those since it was due."""
    db = database()
    statement = f"""
        SELECT other.id, {db.seconds_until("other.run_at")}
        FROM leasejobs_job, {_earlier_runs(db)}
          AND leasejobs_job.id = %(id)s"""
    rows = db.read(statement, planner=STOP_EARLY, id=job_id, names=list(names))
    return {other: max(due_in, -due_in / 10) for other, due_in in rows}
