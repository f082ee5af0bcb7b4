"""The admin says what follows a task, and what is lost with it."""

from celery import chord

from django_leasejobs.models import Job
from tests.support.console import ROOT, operator, words
from tests.testapp.celery_app import add, echo, total

WARNING = "in its chain or chord will never run"


def test_a_task_shows_its_canvas_and_cancelling_it_warns():
    client = operator()
    add.delay(0, 0)
    (add.s(1, 1) | echo.s() | total.s()).delay()
    chord([add.s(2, 2), add.s(3, 3)])(total.s())
    alone, chained, member = Job.objects.order_by("pk")[:3]
    page = words(client.get(f"{ROOT}job/{chained.pk}/change/"))
    assert f"Rest of its chain {echo.name}, {total.name}" in page
    assert "dead at" not in page  # A task that does not retry dies at its first failure.
    page = words(client.get(f"{ROOT}job/cancel/{member.pk}/"))
    assert f"Body of its chord {total.name}" in page
    assert WARNING in page
    assert WARNING in words(client.get(f"{ROOT}job/cancel/?id={chained.pk}"))
    assert WARNING not in words(client.get(f"{ROOT}job/cancel/{alone.pk}/"))
