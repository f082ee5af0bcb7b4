import os

import pytest

from .project import new_project


@pytest.fixture
def project(tmp_path):
    """The shop, with an empty database of the kind that the tests run on."""
    with new_project(tmp_path, os.environ["LEASEJOBS_TEST_POSTGRES"]) as project:
        yield project
