"""On SQLite, statements fit the partial indexes, whichever version of Django has made them."""

import re

import pytest
from django.db import connection

from django_leasejobs.testing import drain
from tests.testapp.jobs import basics

FLAG = '"(?:apart|behind|delivered|key_held)"'


def up_to_6_0(sql):
    return re.sub(rf"({FLAG}) = ([01])", lambda at: "NOT " * (at[2] == "0") + at[1], sql)


def from_6_1(sql):
    columns, where, condition = up_to_6_0(sql).partition(" WHERE ")
    condition = re.sub(rf"(NOT )?({FLAG})", lambda at: f"{at[2]} = {int(not at[1])}", condition)
    return columns + where + condition


@pytest.fixture(params=[up_to_6_0, from_6_1], autouse=True)
def indexes(request, db):
    if connection.vendor != "sqlite":
        pytest.skip("needs SQLite")
    with connection.cursor() as cursor:
        cursor.execute("SELECT name, sql FROM sqlite_master WHERE sql LIKE '%INDEX \"leasejobs%'")
        for name, sql in cursor.fetchall():
            cursor.execute(f"DROP INDEX {name}")
            cursor.execute(request.param(sql))


def test_a_key_makes_a_second_submission_a_no_op():
    keyed = basics.noop.using(key="k")
    assert [keyed.enqueue().duplicate for _ in range(2)] == [False, True]


def test_keys_and_ready_jobs_are_found_by_their_indexes():
    steps = []

    def explain(execute, sql, params, many, context):
        plan = execute(f"EXPLAIN QUERY PLAN {sql}", params, many, context)
        steps.extend(step for *_, step in plan.fetchall())
        return execute(sql, params, many, context)

    with connection.execute_wrapper(explain):
        for _ in range(2):
            basics.noop.using(key="k").enqueue()
        drain()
    used = set(re.findall(r"SEARCH .* INDEX (\w+)", "\n".join(steps)))
    assert {"leasejobs_job_key", "leasejobs_job_ready"} <= used
