"""What can hide stored jobs from a worker, with no error anywhere."""

from django.db import DatabaseError, transaction

from .base import Database
from .connections import is_postgres

_SECURED_TABLES = """
    SELECT oid, relname::text FROM pg_class
    WHERE relrowsecurity AND starts_with(relname, 'leasejobs_')
      AND pg_table_is_visible(oid) AND row_security_active(oid)
    ORDER BY relname
"""
# The policies that decide which rows this role can use in a command.
_POLICIES = """
    SELECT polpermissive, strpos(polqual::text, '{VAR') > 0, pg_get_expr(polqual, polrelid)
    FROM pg_policy
    WHERE polrelid = %(table)s::oid AND polcmd::text IN ('*', %(command)s) AND polqual IS NOT NULL
      AND EXISTS (
        SELECT FROM unnest(polroles) AS role
        WHERE CASE WHEN role = 0 THEN true ELSE pg_has_role(role, 'USAGE') END
      )
"""
_SELECT, _UPDATE, _DELETE = "rwd"


def row_security_problem(db: Database) -> str | None:
    """A sentence that says so, if row-level security keeps this role from some of our rows."""
    if not is_postgres(db.connection):
        return None
    for table, name in db.read(_SECURED_TABLES):
        if not all(_allows_all(db, table, command) for command in (_SELECT, _UPDATE, _DELETE)):
            role = db.value("SELECT current_user::text")
            return (
                f"Row-level security on {name} can hide rows from the role {role!r}, so a worker "
                "with that role would miss jobs, and health would not show it. Disable it for "
                "the leasejobs tables, or give the role a policy with USING (true)."
            )
    return None


def other_schemas_with_jobs(db: Database) -> list[str]:
    """The schemas with a job table, apart from the one that this connection uses."""
    query = """
        SELECT relnamespace::regnamespace::text FROM pg_class
        WHERE relname = 'leasejobs_job' AND NOT pg_table_is_visible(oid) ORDER BY 1
    """
    return [name for (name,) in db.read(query)]


def _allows_all(db: Database, table: int, command: str) -> bool:
    """A row must pass one permissive policy, and every restrictive one."""
    policies = [
        (permissive, not depends_on_row and _holds(db, condition))
        for permissive, depends_on_row, condition in db.read(
            _POLICIES, table=table, command=command
        )
    ]
    return (True, True) in policies and (False, False) not in policies


def _holds(db: Database, condition: str) -> bool:
    try:
        with transaction.atomic(using=db.connection.alias):
            return bool(db.value(f"SELECT {condition.replace('%', '%%')}"))
    except DatabaseError:  # Such as a setting that only requests have.
        return False
