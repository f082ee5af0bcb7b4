"""`on_dead`: a job's row holds the settings of the job to enqueue when it dies.

They are plain data, so whoever records the death can do that, without any of the project's code.
"""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from django_leasejobs.db import Database, database
from django_leasejobs.values import payloads

from . import insert
from .claim import Claim, Lease, claim_columns, to_claims
from .fence import lease_table
from .insert import JobData, JobSettings
from .tuning import write_joined

# The entries of `meta` that the new job inherits. The others describe the dead job alone.
_INHERITED = ("captured", "scope", "trace")


def encode(settings: JobSettings, *, limited: bool) -> str:
    """The text for the column. Defaults are left out, since every job of the handler stores it."""
    defaults = JobSettings._field_defaults
    given = {k: v for k, v in settings._asdict().items() if k not in defaults or v != defaults[k]}
    return payloads.encode(given | {"limited": limited})


def enqueue(db: Database, deaths: Collection[Lease]) -> None:
    """Enqueue a job for each death that the open transaction has recorded, and note it there."""
    statement = f"""
        SELECT on_dead, id, meta, scope FROM leasejobs_job
        WHERE {db.in_ids()} AND on_dead IS NOT NULL ORDER BY id"""
    tokens, groups = dict(deaths), defaultdict(list)
    for stored, job_id, meta, scope in db.read(statement, ids=list(tokens)):
        groups[stored].append((job_id, meta, scope))
    for stored, jobs in groups.items():
        given = payloads.decode(stored)
        settings = JobSettings(**{k: given[k] for k in JobSettings._fields if k in given})
        # The worker that claims it adds any `limit_by` value: see `execution.prepare`.
        limit_key = settings.name if given["limited"] else None
        new_ids: list[int] = []
        insert.insert_many(settings, (job_data(limit_key, *job) for job in jobs), new_ids)
        pairs = zip(jobs, sorted(new_ids), strict=True)
        noted = [(job_id, tokens[job_id], new_id) for (job_id, _, _), new_id in pairs]
        rows = lease_table(db, noted, new_id="bigint")
        statement = f"""
            UPDATE leasejobs_deadletter SET on_dead_job_id = noted.new_id
            FROM (SELECT job_id AS dead_id, job_token, new_id FROM {rows.sql}) AS noted
            WHERE job_id = dead_id AND token = job_token AND {db.in_ids("job_id")}"""
        write_joined(db, rows, statement, ids=[job[0] for job in jobs])


def job_data(limit_key: str | None, dead_id: int, meta: str | None, scope: str | None) -> JobData:
    """A job that is given the id of one that has ended, and inherits its context."""
    with suppress(ValueError):  # What a later release wrote goes on whole, for that release.
        entries = payloads.decode(meta or "{}")
        inherited = {name: entries[name] for name in _INHERITED if name in entries}
        meta = payloads.encode(inherited) if inherited else None
    data = JobData(f"[{dead_id}]", "{}", limit_key=limit_key, meta=meta, scope=scope)
    return data.for_release_2()


def enqueued_for(dead_ids: list[int]) -> list[Claim]:
    """The job that each of these jobs' latest death enqueued, as a claim would give it."""
    db = database()
    latest = f"""
        SELECT (SELECT on_dead_job_id FROM leasejobs_deadletter
                WHERE job_id = dead.id ORDER BY token DESC LIMIT 1)
        FROM leasejobs_job AS dead WHERE {db.in_ids("dead.id")}"""
    statement = f"SELECT {claim_columns(db)} FROM leasejobs_job WHERE {db.among('id', latest)}"
    return to_claims(db.read(statement, ids=dead_ids))
