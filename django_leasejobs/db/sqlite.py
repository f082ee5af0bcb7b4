"""The same statements on SQLite, where one writer at a time stands in for row locks."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from django_leasejobs import conf
from django_leasejobs.values.durations import sqlite_instant

from .postgres import Given, Postgres, Row, to_json


class SQLite(Postgres):
    postgres = False
    now = "%(now)s"
    greatest = "max"
    least = "min"

    def after(self, seconds: str) -> str:
        # In whole microseconds, since SQLite's own date arithmetic rounds to milliseconds.
        now = f"strftime('%%s', substr({self.now}, 1, 19)) * 1000000 + substr({self.now}, 21)"
        later = f"({now} + CAST(round(({seconds}) * 1000000) AS integer))"
        return f"(datetime({later} / 1000000, 'unixepoch') || printf('.%%06d', {later} %% 1000000))"

    def epoch(self, instant: str) -> str:
        return f"(strftime('%%s', substr({instant}, 1, 19)) + substr({instant}, 20))"

    def instant(self, parameter: str) -> str:
        return parameter

    def size(self, text: str) -> str:
        return f"length({text})"

    def lock(self, how: str = "") -> str:
        return ""

    def among(self, column: str, query: str) -> str:
        return f"{column} IN ({query})"

    def listed(self, parameter: str, kind: str = "text") -> str:
        return f"SELECT value FROM json_each({parameter})"

    def given(self, rows: Sequence[Sequence[Any]], **columns: str) -> Given:
        selected = (f"json_extract(value, '$[{i}]') AS {name}" for i, name in enumerate(columns))
        sql = f"(SELECT {', '.join(selected)} FROM json_each(%(given)s)) AS given"
        return Given(sql, {"given": to_json(rows)}, len(rows))

    def setting(self, name: str, value: object) -> tuple[list[str], list[str]]:
        return [], []

    def read(self, statement: str, /, **params: object) -> list[Row]:
        return self._each([statement], params)

    def write(self, *statements: str, **params: object) -> list[Row]:
        if self.connection.in_atomic_block:
            return self._each(statements, params)
        with self.transaction():
            return self._each(statements, params)

    def _each(self, statements: Sequence[str], params: dict[str, Any]) -> list[Row]:
        values = self.adapted(params) | {"now": datetime.now(UTC)}
        values |= {k: sqlite_instant(v) for k, v in values.items() if isinstance(v, datetime)}
        rows = []
        with self.connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement, values)
                if cursor.description:
                    rows = cursor.fetchall()
                self.changed = cursor.rowcount
        return rows

    def _begin(self, idle: float, tag: str) -> None:
        # A transaction that reads first is refused the write lock rather than made to wait for it.
        if self.connection.alias == conf.alias():
            self._each(["DELETE FROM leasejobs_queue WHERE false"], {})

    def _failed(self) -> bool:
        return False
