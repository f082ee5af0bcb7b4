import pytest

from tests.monitoring.helpers import TOKEN


@pytest.fixture(autouse=True)
def configure(settings):
    """Set the token, and give a function that adds other settings."""

    def configure(**given):
        settings.LEASEJOBS = {"TOKEN": TOKEN} | given

    configure()
    return configure
