"""The keys of `once`. The unique index makes a twin wait for the first transaction's end."""

from .db import Database


def take(db: Database, key: str, keep: float | None, patience: float | None) -> bool:
    """Insert `key` in the open transaction. Return False if it is already there.

    It waits for a twin for at most `patience` seconds.
    """
    expires_at = "NULL" if keep is None else db.after("%(keep)s")
    statements = [
        f"""INSERT INTO leasejobs_once (key, created_at, expires_at)
            VALUES (%(key)s, {db.now}, {expires_at})
            ON CONFLICT (key) DO UPDATE SET created_at = {db.now}, expires_at = {expires_at}
            WHERE leasejobs_once.expires_at <= {db.now} RETURNING 1"""
    ]
    params: dict[str, object] = {"key": key, "keep": keep}
    if db.postgres and patience is not None:
        [(params["usual"],)] = db.read("SHOW lock_timeout")
        statements.insert(0, f"SET LOCAL lock_timeout = {int(patience * 1000)}")
        statements.append("SET LOCAL lock_timeout = %(usual)s")
    return bool(db.write(*statements, **params))
