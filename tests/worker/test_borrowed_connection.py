"""An async job's connection wrapper passes to another job only if nothing refers to it."""

import pytest
from django.db import connections

from django_leasejobs.db.borrowed_connection import BorrowedConnection
from django_leasejobs.db.kept_connection import KeptConnection
from django_leasejobs.db.watchdog import Watchdog
from tests.testapp.models import Effect


@pytest.fixture
def kept(transactional_db):
    own, watchdog = connections["default"], Watchdog(60)
    yield (kept := KeptConnection("default", watchdog))
    kept.close()
    watchdog.close()
    connections["default"] = own


def test_a_wrapper_stays_with_a_job_for_as_long_as_the_job_refers_to_it(kept):
    borrowed, held = BorrowedConnection("default"), []

    def is_blank_after(work):
        borrowed.move_to(kept, was_idle=False)
        work()
        borrowed.give_back(remember=True)
        return borrowed.is_blank()

    assert is_blank_after(lambda: Effect.objects.create(label="written"))
    assert is_blank_after(lambda: Effect.objects.get(label="written"))
    assert not is_blank_after(lambda: held.append(connections["default"]))
    assert not is_blank_after(Effect.objects.count)
    assert is_blank_after(held.clear)
