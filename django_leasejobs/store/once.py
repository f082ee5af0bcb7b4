"""The keys of `once`. The unique index makes a second transaction wait for the first."""

from django_leasejobs.db import Database


def take(db: Database, key: str, keep: float | None, timeout: float | None) -> bool:
    """Insert `key` in the open transaction. Return False if it is already there.

    It waits at most `timeout` seconds for another transaction that has inserted the same key.
    """
    expires_at = "NULL" if keep is None else db.after("%(keep)s")
    statement = f"""
        INSERT INTO leasejobs_once (key, created_at, expires_at)
        VALUES (%(key)s, {db.now}, {expires_at})
        ON CONFLICT (key) DO UPDATE SET created_at = {db.now}, expires_at = {expires_at}
        WHERE leasejobs_once.expires_at <= {db.now} RETURNING 1"""
    return bool(db.write(statement, lock_timeout=timeout, key=key, keep=keep))
