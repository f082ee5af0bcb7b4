"""A django.tasks task takes the same options."""

import pytest
from django.test import override_settings

from django_leasejobs.backend import api
from django_leasejobs.models import Job
from django_leasejobs.testing import drain
from tests.backend.project import TASKS, tasks

pytestmark = [
    pytest.mark.django_db,
    pytest.mark.skipif(not tasks.TAKES_OPTIONS, reason="this Django passes no options on"),
]

if tasks.TAKES_OPTIONS:
    with override_settings(TASKS=TASKS):

        @tasks.task
        def alert(job_id):
            return job_id

        @tasks.task(max_attempts=3, retry_on=[OSError], on_dead=alert)
        def picky():
            raise KeyError

        @tasks.task(key="{document}", debounce=60, expires=600, takes_context=True)
        def index(context, document, version):
            return version


@pytest.fixture(autouse=True)
def _tasks(settings):
    settings.TASKS = TASKS


def test_a_task_that_is_not_retried_finishes_once_and_enqueues_its_on_dead():
    result, heard = picky.enqueue(), []

    def receiver(task_result, **kwargs):
        heard.append((task_result.task.name, task_result.status))

    api.signals.task_finished.connect(receiver)
    try:
        assert drain(follow_retries=True) == 2
    finally:
        api.signals.task_finished.disconnect(receiver)
    assert heard == [("picky", "FAILED"), ("alert", "SUCCESSFUL")]
    assert Job.objects.get(state="done").result == int(result.id)


def test_a_task_is_debounced_and_expires():
    first, second = index.enqueue(1, 1), index.enqueue(1, 2)
    assert drain(now=61) == 1
    first.refresh()
    assert (first.id, first.return_value) == (second.id, 2)
    late = index.enqueue(1, 3)
    assert drain(now=601) == 0
    late.refresh()
    assert late.status == "FAILED"


def test_retry_on_is_refused_for_a_task_with_one_attempt():
    with pytest.raises(api.InvalidTask, match="max_attempts above 1"):
        tasks.task(retry_on=[OSError])(tasks.add.func)
