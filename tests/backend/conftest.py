import pytest

from .project import TASKS


@pytest.fixture(autouse=True)
def _tasks(settings):
    settings.TASKS = TASKS
