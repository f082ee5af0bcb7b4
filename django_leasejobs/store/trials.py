"""Trial replays. A trial holds a row for each of its letters until it has dealt with it."""

from collections.abc import Iterable

from django_leasejobs import conf
from django_leasejobs.db import Database, database
from django_leasejobs.db.planner import STOP_EARLY

from . import operate

# Each has an index of its own, so that watching the sample never reads the rest.
_REST = "leasejobs_trialletter WHERE sample_job_id IS NULL AND trial_id ="
_SAMPLE = "leasejobs_trialletter WHERE sample_job_id IS NOT NULL AND trial_id ="

#: The trials that have a step to take: they are decided, or a job of their sample has ended.
DUE = f"""
    SELECT id FROM leasejobs_trial AS trial WHERE closed_at IS NULL AND (
        state <> 'trying' OR (
            SELECT count(*) FROM {_SAMPLE} trial.id AND coalesce(
                (SELECT finished_at IS NOT NULL FROM leasejobs_job AS job
                 WHERE job.id = sample_job_id), true)) > 0)
    ORDER BY id"""


def start(pages: Iterable[list[int]], sample: int) -> int | None:
    """Hold the letters (pages of ids, in order) and replay a sample. Return the trial."""
    db = database()
    with db.transaction():
        _prune(db)
        [(trial,)] = db.write(
            f"""INSERT INTO leasejobs_trial (state, sample_job_ids, created_at)
                VALUES ('trying', '[]', {db.now}) RETURNING id"""
        )
        for letter_ids in pages:
            _hold(db, trial, letter_ids)
        if _replay_sample(db, trial, sample):
            return int(trial)
        delete_trial = "DELETE FROM leasejobs_trial WHERE id = %(trial)s"
        db.write(f"DELETE FROM {_REST} %(trial)s", delete_trial, trial=trial)
    return None


def _prune(db: Database) -> None:
    """Only operators make trials, so each new one can clear away the old."""
    if (keep := conf.config().keep) is not None:
        old = f"""
            SELECT id FROM leasejobs_trial WHERE closed_at < {db.after(str(-keep))}
            {db.lock("FOR UPDATE SKIP LOCKED")}"""
        db.write(f"DELETE FROM leasejobs_trial WHERE {db.among('id', old)}")


def _hold(db: Database, trial: int, letter_ids: list[int]) -> None:
    """A letter is in one trial at a time, but a failed trial may not have released it yet."""
    statement = f"""
        INSERT INTO leasejobs_trialletter (trial_id, letter_id)
        SELECT %(trial)s, id FROM leasejobs_deadletter
        WHERE {db.in_ids()} AND resolution = '' ORDER BY id
        ON CONFLICT (letter_id) DO UPDATE SET trial_id = %(trial)s
        WHERE leasejobs_trialletter.trial_id IN (
            SELECT id FROM leasejobs_trial WHERE closed_at IS NULL AND state = 'failed')"""
    db.write(statement, trial=trial, ids=letter_ids)


def _replay_sample(db: Database, trial: int, size: int) -> bool:
    """Replay the oldest letters, taking each cause in turn. Return whether there was any."""
    # Lookups and not a join, for which the planner knows too little of the new rows.
    column = "(SELECT {0} FROM leasejobs_deadletter AS letter WHERE letter.id = letter_id) AS {0}"
    columns = ", ".join(map(column.format, ("job_id", "name", "cause")))
    statement = f"""
        WITH held AS MATERIALIZED (
            SELECT letter_id, {columns} FROM {_REST} %(trial)s),
        turns AS (
            SELECT *, row_number() OVER (PARTITION BY cause ORDER BY letter_id) AS turn
            FROM held WHERE job_id IS NOT NULL),
        places AS (
            SELECT *, row_number() OVER (ORDER BY turn, letter_id) AS place
            FROM turns WHERE turn <= %(size)s)
        SELECT letter_id, job_id, name, cause, (SELECT count(*) FROM held) FROM places
        WHERE turn = 1 OR place <= %(size)s ORDER BY letter_id"""
    rows = db.read(statement, trial=trial, size=size)
    if not rows:
        return False
    letters, jobs, names, causes, totals = zip(*rows, strict=True)
    table = db.table(list(zip(letters, jobs, strict=True)), letter="bigint", job="bigint")
    mark = f"""
        UPDATE leasejobs_trialletter SET sample_job_id = job
        FROM {table.sql} WHERE letter_id = letter"""
    describe = """
        UPDATE leasejobs_trial
        SET name = %(name)s, cause = %(cause)s, total = %(total)s, sample_job_ids = %(jobs)s
        WHERE id = %(trial)s"""
    name, cause = (min(values) if len(set(values)) == 1 else "" for values in (names, causes))
    table.params.update(name=name, cause=cause, total=max(totals), jobs=list(jobs))
    db.write(mark, describe, trial=trial, **table.params)
    operate.replay([(letter, 0.0) for letter in letters])
    return True


def take_due() -> tuple[int, str] | None:
    """Lock a trial that has a step to take, for the open transaction. Return its id and state."""
    db = database()
    due = f"{DUE} LIMIT 1 {db.lock('FOR NO KEY UPDATE SKIP LOCKED')}"
    for (trial,) in db.write(due, planner=STOP_EARLY):
        return trial, db.value("SELECT state FROM leasejobs_trial WHERE id = %(id)s", id=trial)
    return None


def sample_of(trial: int) -> list[tuple[int, str | None, str | None]]:
    """The sample's jobs that are not known to be done: id, state, and any new death's error."""
    statement = f"""
        SELECT sample_job_id,
            (SELECT state FROM leasejobs_job AS job WHERE job.id = sample_job_id),
            (SELECT error FROM leasejobs_deadletter AS later
             WHERE job_id = sample_job_id AND later.id > letter_id ORDER BY token LIMIT 1)
        FROM {_SAMPLE} %(trial)s ORDER BY letter_id"""
    return database().read(statement, trial=trial, planner=STOP_EARLY)


def note_done(trial: int, job_ids: list[int]) -> None:
    """Remove these jobs from the sample. With the last of them, the trial starts to release."""
    db = database()
    listed = db.listed("%(ids)s", "bigint")
    drop = f"DELETE FROM {_SAMPLE} %(trial)s AND sample_job_id IN ({listed})"
    advance = f"""
        UPDATE leasejobs_trial SET state = 'releasing'
        WHERE id = %(trial)s AND NOT EXISTS (SELECT 1 FROM {_SAMPLE} %(trial)s)"""
    db.write(drop, advance, trial=trial, ids=job_ids)


def fail(trial: int, job_id: int, error: str) -> None:
    mark = """
        UPDATE leasejobs_trial SET state = 'failed', failed_job_id = %(job)s, error = %(error)s
        WHERE id = %(trial)s"""
    database().write(f"DELETE FROM {_SAMPLE} %(trial)s", mark, trial=trial, job=job_id, error=error)


def release(trial: int, limit: int, *, replay: bool) -> None:
    """Release the oldest letters, and replay the open ones if told to. The last ends the trial."""
    db = database()
    oldest = f"""
        SELECT id FROM {_REST} %(trial)s
        ORDER BY letter_id LIMIT %(limit)s {db.lock("FOR UPDATE")}"""
    drop = f"DELETE FROM leasejobs_trialletter WHERE {db.among('id', oldest)} RETURNING letter_id"
    rows = db.write(drop, planner=STOP_EARLY, trial=trial, limit=limit)
    released = operate.replay([(letter, 0.0) for (letter,) in rows]) if replay and rows else []
    statement = f"""
        UPDATE leasejobs_trial SET
            released = released + %(released)s,
            state = CASE WHEN %(last)s AND state = 'releasing' THEN 'passed' ELSE state END,
            closed_at = CASE WHEN %(last)s THEN {db.now} END
        WHERE id = %(trial)s"""
    db.write(statement, trial=trial, released=len(released), last=len(rows) < limit)
