"""Our statements are right under a project's wrappers, and the wrappers see them."""

from contextlib import ExitStack, contextmanager

import pghistory
import pgtrigger
import pytest
from django.db import ProgrammingError, connection, transaction
from django.db.backends.utils import CursorWrapper

from django_leasejobs import actions, once
from django_leasejobs.db import database, session
from django_leasejobs.db.time_limits import unless_locked, within
from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.store import finish, leases, operate
from tests.store.helpers import DEAD, record, sql, succeed, take
from tests.testapp.jobs.basics import keyed
from tests.testapp.models import Effect


def commenting(execute, text, params, many, context):
    percent = "%" if params is None else "%%"
    return execute(f"/* 100{percent}; */ {text} -- a{percent}20b;c", params, many, context)


def rewriting(execute, text, params, many, context):
    return execute(" ".join(text.split()), params, many, context)


def listing(execute, text, params, many, context):
    return execute(text, params and [*params], many, context)


def asking_first(execute, text, params, many, context):
    execute("SELECT 41 + %s", [1], many, context)
    assert context["cursor"].fetchone() == (42,)
    return execute(text, params, many, context)


def surrounding(before="", after="", advance=0):
    def wrapper(execute, text, params, many, context):
        params = ("a",) * before.count("%s") + tuple(params or ()) + ("z",) * after.count("%s")
        result = execute(before + text + after, params, many, context)
        for _ in range(advance):
            context["cursor"].nextset()
        return result

    return wrapper


def asking_afterwards(execute, text, params, many, context):
    execute(text, params, many, context)
    return execute("SELECT 7", None, many, context)


@contextmanager
def wrapped(*wrappers):
    with ExitStack() as stack:
        for wrapper in wrappers:
            stack.enter_context(connection.execute_wrapper(wrapper))
        yield


class Proxy:
    """Holds Django's cursor, as profilers do."""

    def __init__(self, cursor, seen):
        self.cursor, self.seen = cursor, seen

    def __getattr__(self, name):
        return getattr(self.cursor, name)

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.cursor.close()

    def execute(self, text, params=None):
        self.seen.append(text)
        return self.cursor.execute(text, params)


@contextmanager
def cursors_made_by(wrap):
    plain = connection.cursor
    connection.cursor = lambda: wrap(plain())
    try:
        yield
    finally:
        del connection.cursor


def ignoring_a_trigger():
    trigger = pgtrigger.Protect(name="kept", operation=pgtrigger.Delete)
    stack = ExitStack()
    trigger.register(Effect)
    stack.callback(trigger.unregister, Effect)
    stack.enter_context(pgtrigger.ignore("testapp.Effect:kept", databases=["default"]))
    return stack


BEFORE, AFTER = "SELECT set_config('app.a', %s, true);", "; SELECT set_config('app.z', %s, true)"
EVERYWHERE = {
    "comments": lambda: wrapped(commenting),
    "rewriting": lambda: wrapped(rewriting),
    "listing": lambda: wrapped(listing),
    "asking first": lambda: wrapped(asking_first),
    "proxy": lambda: cursors_made_by(lambda cursor: Proxy(cursor, [])),
    "nested": lambda: cursors_made_by(lambda cursor: CursorWrapper(cursor, connection)),
}
ON_POSTGRES = {
    "pghistory": lambda: pghistory.context(note="100% sure"),
    "pgtrigger.ignore": ignoring_a_trigger,
    "pgtrigger.schema": lambda: pgtrigger.schema("public", databases=["default"]),
    "before": lambda: wrapped(surrounding(BEFORE)),
    "before, to the end": lambda: wrapped(surrounding(BEFORE, advance=99)),
    "after": lambda: wrapped(surrounding(after=AFTER)),
    "a write after": lambda: wrapped(surrounding(after="; DELETE FROM testapp_effect")),
    "both, one on": lambda: wrapped(surrounding(BEFORE, AFTER, advance=1)),
    "asking afterwards": lambda: wrapped(asking_afterwards),
    "several": lambda: wrapped(surrounding(BEFORE, AFTER, 99), commenting, surrounding(BEFORE)),
}


def work_through_the_protocol():
    """Only our own statements, since some of these wrappers would mislead the ORM."""
    for first in (True, False):
        with once("k") as entered:
            assert entered is first
    job = keyed.enqueue(1)
    assert keyed.enqueue_many({"account": n} for n in (1, 2, 3)) == 2
    one, two, three = take()
    assert one.id == job.id
    assert take() == []
    assert leases.renew([one.lease], 30) == {one.lease: False}
    assert (succeed(one), succeed(one)) == (1, 0)
    with transaction.atomic(), unless_locked():
        assert finish.succeed([(*two.lease, None), (*one.lease, None)], wait=True) == 1
    assert record(three, DEAD) == {three.lease: ("dead", "default")}
    with within(30):
        letter = database().value("SELECT id FROM leasejobs_deadletter")
    assert (operate.replay([(letter, 0)]), operate.replay([(letter, 0)])) == ([letter], [])
    assert (operate.pause("q"), operate.pause("q")) == (True, False)
    assert operate.cancel([three.id]) == [three.id]


def states():
    return list(Job.objects.order_by("id").values_list("state", flat=True))


@pytest.mark.parametrize(
    "name", [*EVERYWHERE, *(pytest.param(name, marks=pytest.mark.postgres) for name in ON_POSTGRES)]
)
def test_every_statement_is_right_under_a_wrapper(transactional_db, name):
    with (EVERYWHERE | ON_POSTGRES)[name]():
        work_through_the_protocol()
    assert states() == ["done", "done", "cancelled"]


@pytest.mark.postgres
@pytest.mark.parametrize("name", ["comments", "pghistory", "several"])
def test_a_session_that_keeps_its_plans_can_have_wrappers_too(transactional_db, name):
    session.prepare_session(30)
    try:
        with (EVERYWHERE | ON_POSTGRES)[name]():
            work_through_the_protocol()
        assert sql("SELECT count(*) FROM pg_prepared_statements") > [(0,)]
    finally:
        connection.close()
    assert states() == ["done", "done", "cancelled"]


@pytest.mark.postgres
def test_cursor_wrappers_see_us_when_the_server_binds_parameters(transactional_db, monkeypatch):
    connection.close()
    monkeypatch.setitem(connection.settings_dict["OPTIONS"], "server_side_binding", True)
    monkeypatch.setitem(vars(connection.features), "uses_server_side_binding", True)
    seen = []
    try:
        with cursors_made_by(lambda cursor: Proxy(cursor, seen)):
            work_through_the_protocol()
    finally:
        connection.close()
    assert any("INSERT INTO leasejobs_once" in text for text in seen)


@pytest.mark.postgres
def test_a_trigger_on_our_tables_sees_the_context_of_pghistory(db):
    sql("""CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             INSERT INTO testapp_effect (label)
             VALUES (current_setting('pghistory.context_metadata', true));
             RETURN NEW; END $$;
           CREATE TRIGGER note BEFORE UPDATE ON leasejobs_job
           FOR EACH ROW EXECUTE FUNCTION note()""")
    keyed.enqueue_many({"account": n} for n in (1, 2))
    with pghistory.context(user=4):
        assert len(take()) == 2
    assert list(Effect.objects.values_list("label", flat=True)) == ['{"user": 4}'] * 2


@pytest.mark.postgres
def test_a_replay_inside_pghistory_says_what_it_did(transactional_db):
    keyed.enqueue(1)
    record(take()[0], DEAD)
    with pghistory.context():
        assert keyed.enqueue(2).id == keyed.enqueue(2).id
        assert actions.replay(DeadLetter.objects.all()) == 1
    assert states() == ["ready", "ready"]


@pytest.mark.postgres
def test_a_statement_that_a_wrapper_drops_is_an_error(db):
    with wrapped(lambda *call: None), pytest.raises(ProgrammingError, match="did not run"):
        keyed.enqueue(1)
