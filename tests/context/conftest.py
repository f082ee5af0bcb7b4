import pytest

from tests.testapp.context import SETTINGS


@pytest.fixture(autouse=True)
def _middleware(settings):
    settings.LEASEJOBS = SETTINGS
