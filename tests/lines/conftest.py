import pytest

from tests.testapp.jobs import lines


@pytest.fixture
def ran(db):
    """The labels of the attempts that `drain` runs, in order."""
    return lines.ran


@pytest.fixture
def tenants(settings):
    settings.LEASEJOBS = {"MIDDLEWARE": [f"{lines.__name__}.Tenants"]}
    return lines.as_tenant
