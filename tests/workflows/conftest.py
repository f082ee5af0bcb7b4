import pytest

from tests.testapp.jobs import flows


@pytest.fixture(autouse=True)
def calls(db):
    """What the steps and undos of `flows` have done, in order."""
    return flows.calls
