"""Many copies of the stored workflows, and what a statement reads among them."""

from django.db import transaction

from tests.store.helpers import sql

FETCHED = """
    SELECT sum(pg_stat_get_xact_blocks_fetched(oid)) FROM pg_class
    WHERE relname LIKE 'leasejobs%'"""
# For each table, the columns in which copies of its rows must differ.
SHIFTED = {
    "job": ("id", "batch_id"),
    "batch": ("id", "parent_job_id", "awaited_job_id", "watched_job_id"),
    "step": ("id", "job_id", "batch_id"),
    "wait": ("id", "job_id", "step_id", "batch_id", "watched_job_id"),
}


def buffers(action):
    with transaction.atomic():
        [(before,)] = sql(FETCHED)
        action()
        return int(sql(FETCHED)[0][0] - before)


def multiply(times):
    for table, columns in SHIFTED.items():
        shifted = ", ".join(f"'{name}', {name} + n * 1000000::bigint" for name in columns)
        sql(f"""
            INSERT INTO leasejobs_{table} SELECT copy.*
            FROM leasejobs_{table} AS original, generate_series(1, {times}) AS n,
                jsonb_populate_record(original, jsonb_build_object({shifted})) AS copy""")
        sql(f"ANALYZE leasejobs_{table}")
