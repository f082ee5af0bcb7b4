"""How statements are spelled and sent on SQLite, where one writer at a time replaces row locks."""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from django.db import OperationalError

from django_leasejobs import conf
from django_leasejobs.values.durations import sqlite_instant

from .base import Database, Row, RowTable, Tag
from .parameters import positional
from .planner import Planner

_to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False, default=sqlite_instant).encode
_FLAG = re.compile(
    r"\b(WHERE|AND) (NOT )?((?:\w+\.)?(?:apart|behind|delivered|key_held))\b(?! [=<>]| IS)"
)


@lru_cache(maxsize=256)
def _with_flags_both_ways(statement: str) -> str:
    """SQLite uses a partial index only for a condition in the index's own words.

    Django 6.1 writes `apart = 1` where earlier ones write `apart`, and any may have made the index.
    """
    return _FLAG.sub(lambda at: f"{at[0]} AND {at[3]} = {0 if at[2] else 1}", statement)


class SQLite(Database):
    now = "%(now)s"
    greatest, least = "max", "min"
    epoch = "(strftime('%%s', substr({0}, 1, 19)) + substr({0}, 20))".format
    instant = "{}".format
    start_of = f"""CASE {{}} WHEN 'hour' THEN substr({now}, 1, 13) || ':00:00.000000'
        ELSE substr({now}, 1, 16) || ':00.000000' END""".format
    size = "length({})".format
    lock = "".format
    among = "{} IN ({})".format
    listed = "SELECT value FROM json_each({})".format
    same_job = "id = job_id"
    # A target would need the index's own words too. Ids cannot conflict, since SQLite gives them.
    taken_key = ""
    json_length = "json_array_length({})".format
    json_keys = "(SELECT json_group_array(key) FROM json_each({}))".format
    json_member = "json_extract({}, '$.{}')".format
    first_of_each = """
        SELECT id FROM (
            SELECT id, turn, room, row_number() OVER (PARTITION BY turn ORDER BY {2}) AS place
            FROM {0} CROSS JOIN leasejobs_job WHERE room > 0 AND id IN (
                SELECT id FROM leasejobs_job WHERE {1} ORDER BY {2} LIMIT %(limit)s))
        WHERE place <= room ORDER BY turn, place""".format
    bad_json = OperationalError
    can_notify = can_piggyback = False
    many_rows = 0

    def current_time(self) -> datetime:
        return datetime.now(UTC)

    def after(self, seconds: str) -> str:
        # In whole microseconds, since SQLite's own date arithmetic rounds to milliseconds.
        now = f"strftime('%%s', substr({self.now}, 1, 19)) * 1000000 + substr({self.now}, 21)"
        later = f"({now} + CAST(round(({seconds}) * 1000000) AS integer))"
        return f"(datetime({later} / 1000000, 'unixepoch') || printf('.%%06d', {later} %% 1000000))"

    def table(self, rows: Sequence[Sequence[Any]], /, **columns: str) -> RowTable:
        selected = (f"json_extract(value, '$[{i}]') AS {name}" for i, name in enumerate(columns))
        sql = f"(SELECT {', '.join(selected)} FROM json_each(%(incoming)s)) AS incoming"
        return RowTable(sql, {"incoming": _to_json(rows)}, len(rows))

    def read(self, statement: str, /, *, planner: Planner = (), **params: Any) -> list[Row]:
        return self._execute([statement], params)

    def write(
        self,
        *sql: str,
        planner: Planner = (),
        lock_timeout: float | None = None,
        read_committed: bool = False,
        **params: Any,
    ) -> list[Row]:
        if self.connection.in_atomic_block:
            return self._execute(sql, params)
        with self.transaction():
            return self._execute(sql, params)

    def _execute(self, statements: Sequence[str], params: dict[str, Any]) -> list[Row]:
        parsed = [positional(_with_flags_both_ways(statement)) for statement in statements]
        values = dict(params)
        if any("now" in names for _, names in parsed):
            values["now"] = self.current_time()
        values |= {k: _to_json(v) for k, v in values.items() if type(v) is list}
        values |= {k: sqlite_instant(v) for k, v in values.items() if isinstance(v, datetime)}
        rows = []
        with self.connection.cursor() as cursor:
            for text, names in parsed:
                cursor.execute(text, tuple(values[name] for name in names))
                if cursor.description:
                    rows = cursor.fetchall()
                self.changed = cursor.rowcount
        return rows

    def _begin(self, idle: float | None, tag: Tag | None, *, read_committed: bool) -> None:
        # A transaction that reads first is refused the write lock rather than made to wait for it.
        if self.connection.alias == conf.alias():
            self._execute(["DELETE FROM leasejobs_queue WHERE false"], {})
