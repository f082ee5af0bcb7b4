"""What the worker's statements read must not grow with the table. Buffers are counted, not time."""

import itertools

import pytest
from django.db import transaction

from django_leasejobs import actions, once
from django_leasejobs.db import session
from django_leasejobs.db.time_limits import unless_locked
from django_leasejobs.models import DeadLetter
from django_leasejobs.store import (
    debounce,
    expire,
    finish,
    hand_over,
    insert,
    leases,
    limits,
    line_reports,
    lines,
    operate,
    poll,
    promote,
    prune,
    turns,
    waiting_limits,
)
from django_leasejobs.store.claim import (
    ClaimingWorker,
    claim,
    claim_at,
    claim_from_each,
    claim_isolated,
)
from django_leasejobs.values.waits import LINE, TURN
from tests.store.helpers import (
    DEAD,
    Elsewhere,
    open_transaction,
    record,
    sql,
    succeed,
    take,
    use_every_index,
)
from tests.testapp.jobs.basics import keyed, noop
from tests.testapp.jobs.lines import fair
from tests.testapp.jobs.options import reindex

pytestmark = pytest.mark.postgres

MANY = 20_000
# The table has some 2,000 pages, and each of its large indexes over 100.
FEW_BUFFERS = 90
FETCHED = """
    SELECT sum(pg_stat_get_xact_blocks_fetched(oid)) FROM pg_class
    WHERE relname LIKE 'leasejobs_job%'"""


def buffers(action, random_page_cost=4):
    with transaction.atomic():
        sql(f"SET LOCAL random_page_cost = {random_page_cost}")
        [(before,)] = sql(FETCHED)
        action()
        return sql(FETCHED)[0][0] - before


def fill(state, queue="default", priority=0, when="now()", limit_key=None, **more):
    sql(
        f"""INSERT INTO leasejobs_job (name, queue, state, priority, limit_key, args, kwargs,
                enqueued_at, run_at, due_at, finished_at{"".join(f", {name}" for name in more)})
            SELECT 'filler', %s, %s, %s, %s, '[]', '{{}}', now(), {when}, {when},
                {"now()" if state == "done" else "NULL"}{", %s" * len(more)}
            FROM generate_series(1, %s)""",
        [queue, state, priority, limit_key, *more.values(), MANY],
    )


def fill_waiting():
    fill("scheduled", priority=100, when="now() + interval '1 day'")
    fill("ready", queue="paused")
    fill("blocked", limit_key="full")
    fill("ready")


@pytest.fixture
def no_autovacuum(transactional_db):
    """It would mend the statistics at a moment of its own."""
    sql("TRUNCATE leasejobs_job")  # An earlier test's rollback may have left dead rows.
    sql("ALTER TABLE leasejobs_job SET (autovacuum_enabled = off)")
    yield
    sql("ALTER TABLE leasejobs_job RESET (autovacuum_enabled)")


@pytest.fixture(params=itertools.product(["busy", "idle"], ["kept", "emptied"]), ids=" and ".join)
def crowded(request, no_autovacuum):
    """A full table, with statistics from a busy or an idle time, and perhaps emptied since."""
    analyzed, since = request.param
    fill("done")
    if analyzed == "busy":
        fill_waiting()
    sql("ANALYZE leasejobs_job")
    if since == "emptied":  # The count of rows becomes 0, and the columns' statistics stay.
        sql("DELETE FROM leasejobs_job")
        sql("VACUUM ANALYZE leasejobs_job")
        fill("done")
    if since == "emptied" or analyzed == "idle":
        fill_waiting()
    actions.pause("paused")
    use_every_index()


@pytest.mark.parametrize("random_page_cost", [4, 1.1])
def test_no_statement_reads_jobs_that_it_does_not_need(crowded, random_page_cost):
    keyed.enqueue(1)
    first, second, third = take(3)
    request = limits.LimitRequest("full", 1, False, 1, 5, 60.0)
    statements = {
        "claim": lambda: take(1),
        "claim behind a position": lambda: take(1, after=third.position),
        "claim in a paused queue": lambda: take(1, queue="paused"),
        "claim from many queues": lambda: claim_from_each(
            ClaimingWorker("w", 30), {"default": None, "paused": None, "empty": None}, 1
        ),
        "named limits": lambda: waiting_limits.named("default", ["full", "none"]),
        "renew": lambda: leases.renew([first.lease], 30),
        "succeed": lambda: succeed(first),
        "record": lambda: record(second, DEAD),
        "find work": poll.find_work,
        "promote": lambda: promote.promote(1000),
        "expired": lambda: leases.expired(1000),
        "waiting limits": lambda: waiting_limits.page("default", "", 200),
        "admit": lambda: limits.claim_limited(ClaimingWorker("w", 30), "default", [request], 1),
        "prune": lambda: prune.prune_jobs(3600, 2000) + prune.free_keys(2000),
        "duplicate": lambda: keyed.enqueue(1),
        "expire": lambda: expire.expire(1000),
        "debounce": lambda: reindex.enqueue(1),
        "merge": lambda: reindex.enqueue(1),
        "debounced start": lambda: debounce.start(third, [reindex.name]),
        "earlier runs": lambda: debounce.earlier_runs(third.id, [reindex.name]),
        "cancel": lambda: operate.cancel([third.id]),
    }
    read = {name: buffers(statement, random_page_cost) for name, statement in statements.items()}
    assert {name: count for name, count in read.items() if not 0 <= count <= FEW_BUFFERS} == {}
    assert read["claim"] > 0


@pytest.mark.parametrize("random_page_cost", [4, 1.1])
def test_a_write_for_many_leases_reads_each_job_a_few_times(crowded, random_page_cost):
    count = 200
    done, dead = take(count), take(count)
    held = [each.lease for each in done]
    deaths = [(each, DEAD) for each in dead]
    letters = DeadLetter.objects.open()
    statements = {
        "renew": lambda: leases.renew(held, 30),
        "statuses": lambda: leases.statuses(held),
        "progress": lambda: leases.save_progress([(*lease, 1, 2) for lease in held]),
        "checkpoints": lambda: leases.save_checkpoints([(*lease, "1") for lease in held]),
        "take over": lambda: leases.take_over(held, 30),
        "succeed": lambda: finish.succeed([(*lease, None) for lease in held]),
        "record": lambda: finish.record(deaths),
        "replay": lambda: actions.replay(letters),
    }
    read = {name: buffers(statement, random_page_cost) for name, statement in statements.items()}
    assert {name: n / count for name, n in read.items() if not count <= n <= 45 * count} == {}


@pytest.mark.parametrize("analyzed", ["busy", "idle", "emptied"])
def test_lines_and_turns_read_no_backlog(no_autovacuum, analyzed):
    def flood():
        fill("blocked", limit_key=LINE, line="long", behind=True)
        fill("blocked", limit_key=TURN, turn_key="flood", turn_subkey="", scope="flood")
        fill("blocked", limit_key="shared", turn_key="flood", turn_subkey="")
        fill("ready")

    fill("done", line="long", behind=False)
    if analyzed != "idle":
        flood()
    sql("ANALYZE leasejobs_job")
    if analyzed == "emptied":
        sql("DELETE FROM leasejobs_job")
        sql("VACUUM ANALYZE leasejobs_job")
    if analyzed != "busy":
        flood()
    use_every_index()
    quiet, worker = fair.enqueue("quiet"), ClaimingWorker("w", 30)
    request = limits.LimitRequest("shared", 1, False, 5, 5, 60.0)

    def next_round(key):
        return turns.next_round(worker, "default", key, below=9, last_served={0: "g"}, count=9)

    def claim_share(request=None):
        given = worker, "default", 0, ["flood"], {"flood": ""}
        assert turns.claim_shares(*given, share=1, limit=1, request=request).claims

    assert next_round(TURN) == (0, ["q", "", "flood"])
    statements = {
        "next round": lambda: next_round(TURN),
        "next round under a limit": lambda: next_round("shared"),
        "claim a share": claim_share,
        "claim a share under a limit": lambda: claim_share(request),
        "claim the plain share": lambda: claim_at(worker, "default", 1, 0),
        "claim isolated": lambda: claim_isolated(worker, "default", suspect_too=True, fair=True),
        "waiting limits": lambda: waiting_limits.page("default", "", 200),
        "find work": poll.find_work,
        "page of lines": lambda: lines.page("", 500),
        "first in free lines": lambda: line_reports.first_in_free_lines(500),
        "advance": lambda: lines.advance(["long"]),
        "dead holders": lambda: line_reports.dead_holders(100, 101),
        "count behind": lambda: line_reports.count_behind("long", 2**62, 101),
        "ahead in turn": lambda: line_reports.ahead_in_turn(quiet.id, 101),
    }
    for cost in (4, 1.1):
        read = {name: buffers(statement, cost) for name, statement in statements.items()}
        assert {name: count for name, count in read.items() if not 0 < count <= FEW_BUFFERS} == {}


def rows_read(table, action):
    """By scans of the table and of its indexes."""
    returned = f"""SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
                   WHERE relname LIKE '{table}%'"""
    with transaction.atomic():
        [(before,)] = sql(returned)
        action()
        return sql(returned)[0][0] - before


@pytest.mark.parametrize("write", [limits.confirm_starts, limits.forget_starts])
@pytest.mark.parametrize("count", [1, 200])
def test_a_write_about_starts_reads_no_other_start(transactional_db, write, count):
    sql("VACUUM ANALYZE leasejobs_start")
    sql(f"""INSERT INTO leasejobs_start (limit_key, job_id, token, started_at, counts_until)
            SELECT 'daily', n, 1, now(), now() FROM generate_series(1, {MANY}) AS n""")
    held = [(job_id, 1) for job_id in range(1, count + 1)]
    assert count <= rows_read("leasejobs_start", lambda: write(held)) <= 2 * count


def test_a_renamed_handler_looks_up_only_the_keys_that_it_enqueues(no_autovacuum):
    def contents(numbers):
        return [insert.JobData("[]", "{}", str(number)) for number in numbers]

    sql("VACUUM ANALYZE leasejobs_job")
    former = insert.JobSettings("former", (), "default", 0, "finished")
    insert.insert_many(former, contents(range(5000)))
    renamed, counts = former._replace(name="renamed", aliases=("former",)), []
    more = contents(range(4950, 5050))
    read = rows_read("leasejobs_job", lambda: counts.extend(insert.insert_many(renamed, more)))
    assert counts == [50, 50]
    assert 50 <= read <= 500


def test_the_callers_transaction_keeps_its_own_settings(db):
    sql("SET LOCAL lock_timeout = '7s'")
    keyed.enqueue(1)
    with once("effect"), unless_locked():
        assert len(take(1)) == 1
    assert sql("SHOW lock_timeout") + sql("SHOW enable_bitmapscan") == [("7s",), ("on",)]


@pytest.mark.parametrize("random_page_cost", [4, 1.1])
def test_a_plan_that_was_kept_from_an_empty_table_suits_a_full_one(no_autovacuum, random_page_cost):
    worker, request = ClaimingWorker("w", 30), limits.LimitRequest("full", 1, False, 9, 9, 60.0)
    top = turns.ABOVE_EVERY_PRIORITY

    def two():
        noop.using(queue="own").enqueue_many([{}] * 2)
        return take(2, queue="own")

    statements = {
        "claim": lambda: take(1),
        "claim behind a position": lambda: take(1, after=(0, 0.0, 0)),
        "claim the plain share": lambda: claim_at(worker, "default", 1, 0),
        "claim from many queues": lambda: claim_from_each(worker, {"default": None, "a": None}, 1),
        "page of limits": lambda: waiting_limits.page("default", "", 200),
        "named limits": lambda: waiting_limits.named("default", ["full"]),
        "latest limits": lambda: waiting_limits.latest_keys("default", 200),
        "admit": lambda: limits.claim_limited(worker, "default", [request], 1),
        "room": lambda: limits.seconds_until_room([request]),
        "page of lines": lambda: lines.page("", 500),
        "advance": lambda: lines.advance(["long"]),
        "next round": lambda: turns.next_round(
            worker, "default", TURN, below=top, last_served={}, count=9
        ),
        "claim a share": lambda: turns.claim_shares(
            worker, "default", 0, ["flood"], {"flood": ""}, share=1, limit=1
        ),
        "claim a share under a limit": lambda: turns.claim_shares(
            worker, "default", 0, ["flood"], {}, share=1, limit=1, request=request
        ),
        "succeed": lambda: succeed(two()[0]),
        "succeed for two": lambda: finish.succeed([(*each.lease, "1") for each in two()]),
        "record": lambda: record(two()[0], DEAD),
        "record for two": lambda: finish.record([(each, DEAD) for each in two()]),
        "find work": poll.find_work,
        "next promotion": lambda: poll.seconds_until("promote_jobs"),
        "promote": lambda: promote.promote(1000),
        "hand over": lambda: hand_over.succeed_and_claim(
            worker, [(*two()[0].lease, None)], ["long"], lambda: claim(worker, "default", 1)
        ),
    }

    def coordinator():
        sql("VACUUM ANALYZE leasejobs_job")
        session.prepare_session(30)
        sql(f"SET random_page_cost = {random_page_cost}")
        for statement in [*statements.values()] * 2:
            statement()
        kept = sql("SELECT name, generic_plans FROM pg_prepared_statements")
        fill("done")
        fill_waiting()
        fill("blocked", limit_key=LINE, line="long", behind=True)
        fill("blocked", limit_key=TURN, turn_key="flood", turn_subkey="")
        use_every_index()  # Autovacuum, on any table that it names, has a statement planned again.
        read = {name: buffers(statement) for name, statement in statements.items()}
        uses = dict(sql("SELECT name, generic_plans FROM pg_prepared_statements"))
        assert len(kept) >= len(statements)
        assert all(uses[name] > before > 0 for name, before in kept)
        return read

    read = Elsewhere(coordinator).result()
    assert {name: count for name, count in read.items() if count > 2 * FEW_BUFFERS} == {}


def test_a_claim_behind_a_position_does_not_walk_what_vacuum_cannot_free(transactional_db):
    def hold_snapshot():
        sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        sql("SELECT 1")

    fill("ready")
    with open_transaction(hold_snapshot):
        last = take(MANY - 10)[-1]
        from_the_start = buffers(lambda: take(1))
        assert buffers(lambda: take(1, after=last.position)) <= FEW_BUFFERS < from_the_start


def test_the_migration_has_vacuum_keep_up_however_many_jobs_are_kept(db):
    [(options,)] = sql("SELECT reloptions FROM pg_class WHERE relname = 'leasejobs_job'")
    assert "autovacuum_vacuum_scale_factor=0.01" in options
