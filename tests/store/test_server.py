"""Telling a session that was slow from one whose packets were lost."""

import psycopg
import pytest
from django.db import connection

from django_leasejobs.db import session
from tests.store.helpers import sql
from tests.support.waiting import wait_for

pytestmark = pytest.mark.postgres


@pytest.fixture
def other(transactional_db):
    with psycopg.connect(**connection.get_connection_params(), autocommit=True) as other:
        yield other


def session_of(other):
    return session.session()._replace(pid=other.info.backend_pid)


def states(old):
    return sql("SELECT state FROM pg_stat_activity WHERE pid = %s", [old.pid])


def test_a_session_that_waits_for_its_client_was_cut_off(other):
    assert session.was_cut_off(session_of(other), just_now=True)


def test_a_session_that_is_still_at_work_was_slow_and_is_ended(other):
    old = session_of(other)
    other.pgconn.send_query(b"SELECT pg_sleep(600)")
    wait_for(lambda: states(old) == [("active",)])
    assert not session.was_cut_off(old, just_now=True)
    wait_for(lambda: not states(old))
    other.close()


def test_a_session_that_has_heard_its_client_close_was_slow(other):
    old = session_of(other)
    other.close()
    wait_for(lambda: not states(old))
    assert not session.was_cut_off(old, just_now=True)
    # Later, or on another server, its absence proves nothing.
    assert session.was_cut_off(old, just_now=False)
    assert session.was_cut_off(old._replace(server_started=0.0), just_now=True)
