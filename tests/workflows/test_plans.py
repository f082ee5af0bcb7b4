"""Suspended workflows and open batches cost a worker's statements nothing. Buffers are counted."""

import pytest

from django_leasejobs import batches
from django_leasejobs.store import poll, prune, wake
from django_leasejobs.workflows import gather, send, wait_for
from tests.store.helpers import sql, use_every_index
from tests.testapp.jobs.flows import ship
from tests.workflows.copies import buffers, multiply
from tests.workflows.helpers import DAY, run

pytestmark = pytest.mark.postgres

# One lookup for each gather would read 30,000.
FEW_BUFFERS = 250


@pytest.mark.django_db(transaction=True)
def test_what_waits_is_not_read_until_it_is_due():
    sql("VACUUM")  # An earlier test's rollback may have left dead rows.
    run(lambda: wait_for("never", timeout=DAY))
    run(lambda: gather([ship.using(delay=DAY).bind(1)]))
    multiply(10_000)
    job = run(lambda: wait_for("go"))
    use_every_index()
    statements = {
        "poll": poll.find_work,
        "settle": batches.settle,
        "prune": lambda: prune.prune_records(3600, 2000),
        "wake one": lambda: (send("go"), wake.wake(1000)),
    }
    read = {name: buffers(statement) for name, statement in statements.items()}
    assert {name: count for name, count in read.items() if not 0 < count <= FEW_BUFFERS} == {}
    job.refresh_from_db()
    assert job.state == "ready"
