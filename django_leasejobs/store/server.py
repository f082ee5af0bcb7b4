"""Questions about the database server itself."""

from .db import database


def uptime() -> float:
    """For how many seconds the database server has been running."""
    db = database()
    if not db.postgres:
        return float("inf")
    return float(db.read(f"SELECT -{db.seconds_until('pg_postmaster_start_time()')}")[0][0])


def end_if_busy(backend: int) -> bool:
    """End an abandoned session if the server is still at work on it. Return whether it was."""
    statement = """
        WITH busy AS MATERIALIZED (
            SELECT pid FROM pg_stat_activity
            WHERE pid = %(pid)s AND pid <> pg_backend_pid() AND usename = current_user
              AND state = 'active' AND wait_event_type IS DISTINCT FROM 'Client')
        SELECT pg_terminate_backend(pid) FROM busy"""
    return bool(database().write(statement, pid=backend))


def prepare_session(lease: float) -> None:
    """Settings for a coordinator's session, where no pooler shares it with anyone."""
    database().write(
        # A server that cannot deliver a claim to a frozen worker holds its row locks meanwhile.
        "SELECT set_config('tcp_user_timeout', %(ms)s, false)",
        # Compiling would take longer than any of these statements.
        "SET jit = off",
        "SET default_transaction_isolation = 'read committed'",
        ms=str(int(min(lease, 3600) * 1000)),
    )
