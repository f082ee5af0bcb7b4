"""Which databases are supported. Each function describes a problem, or returns None."""

from typing import Any


def engine_problem(connection: Any) -> str | None:
    if connection.vendor == "sqlite":
        too_old = connection.Database.sqlite_version_info < (3, 35)
        return f"is SQLite {connection.Database.sqlite_version}" if too_old else None
    if connection.vendor != "postgresql":
        return f"uses {connection.settings_dict['ENGINE']}"
    return None


def server_problem(connection: Any) -> str | None:
    """Unlike `engine_problem`, this connects."""
    if connection.vendor == "postgresql" and (version := connection.get_database_version()[0]) < 14:
        return f"is PostgreSQL {version}"
    return None
