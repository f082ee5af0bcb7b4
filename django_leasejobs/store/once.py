"""The keys of `once`. The unique index makes a twin wait for the first transaction's end."""

from django_leasejobs.db import Database


def take(db: Database, key: str, keep: float | None, patience: float | None) -> bool:
    """Insert `key` in the open transaction. Return False if it is already there.

    It waits for a twin for at most `patience` seconds.
    """
    expires_at = "NULL" if keep is None else db.after("%(keep)s")
    statement = f"""
        INSERT INTO leasejobs_once (key, created_at, expires_at)
        VALUES (%(key)s, {db.now}, {expires_at})
        ON CONFLICT (key) DO UPDATE SET created_at = {db.now}, expires_at = {expires_at}
        WHERE leasejobs_once.expires_at <= {db.now} RETURNING 1"""
    before, after = ([], []) if patience is None else db.patience(patience)
    return bool(db.write(*before, statement, *after, key=key, keep=keep))
