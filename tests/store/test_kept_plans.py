"""A session's kept plans stay few, and no job is blamed for one that no longer works."""

import pytest
from django.db import Error, connection

from django_leasejobs.db import session
from django_leasejobs.db.errors import is_refusal
from django_leasejobs.store import turns
from django_leasejobs.store.claim import ClaimingWorker
from django_leasejobs.store.limits import LimitRequest
from tests.testapp.jobs import basics

from .helpers import record, sql, take

pytestmark = pytest.mark.postgres


@pytest.fixture(autouse=True)
def keeps_plans(transactional_db):
    session.prepare_session(30)
    yield
    connection.close()


@pytest.mark.parametrize(
    "change", ["DEALLOCATE ALL", "ALTER TABLE leasejobs_job ALTER queue TYPE varchar(9999)"]
)
def test_a_plan_that_is_gone_or_outdated_is_no_jobs_fault(change):
    basics.mark.enqueue(1)
    for _ in range(2):
        record(*take())
    [taken] = take()
    sql("BEGIN")  # Closing the connection undoes the change.
    sql(change)
    with pytest.raises(Error, match=r"prepared statement|cached plan") as raised:
        record(taken)
    assert not is_refusal(raised.value)


def test_one_plan_serves_any_number_of_fair_values_under_a_limit():
    worker, request = ClaimingWorker("w", 30), LimitRequest("key", 9, False, 9, None, None)
    for count in (1, 1, 2, 2, 3, 3):
        values = [f"value {n}" for n in range(count)]
        turns.claim_shares(worker, "default", 0, values, {}, share=1, limit=9, request=request)
    assert sql("SELECT count(*) FROM pg_prepared_statements WHERE statement ~ 'shares'") == [(1,)]
