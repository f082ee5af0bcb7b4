"""What the worker can learn about a connection without sending it anything."""

import pytest
from django.db import connection, transaction

from django_leasejobs.db.connections import (
    in_transaction,
    longest_connect,
    may_be_closed,
    private_connection,
)
from tests.store.helpers import sql
from tests.support.waiting import wait_for


def test_a_transaction_is_noticed_however_it_was_opened(transactional_db):
    sql("SELECT 1")
    assert not in_transaction(connection)
    with transaction.atomic():
        assert in_transaction(connection)
    sql("BEGIN")
    opened = in_transaction(connection)
    sql("ROLLBACK")
    assert (opened, in_transaction(connection)) == (True, False)


@pytest.mark.postgres
def test_a_connection_that_the_server_ended_is_noticed(transactional_db):
    other = private_connection(10)
    other.ensure_connection()
    try:
        assert not may_be_closed(other)
        sql("SELECT pg_terminate_backend(%s)", [other.connection.info.backend_pid])
        wait_for(lambda: may_be_closed(other))
    finally:
        other.close()


@pytest.mark.parametrize(
    ("engine", "host", "options", "seconds"),
    [
        ("postgresql", "one", {}, 5),
        ("postgresql", "one,two", {}, 6),
        ("postgresql", "one", {"connect_timeout": 0}, 130),
        ("sqlite3", "", {"timeout": 20}, 20),
    ],
)
def test_connecting_may_take_the_timeout_of_each_host(engine, host, options, seconds):
    settings = {"ENGINE": f"django.db.backends.{engine}", "HOST": host, "OPTIONS": options}
    assert longest_connect(settings, 10) == seconds
