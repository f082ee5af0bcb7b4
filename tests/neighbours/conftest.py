"""Each folder here is a small project that uses django-leasejobs beside another package.

requirements.txt   what is installed with it, in a virtualenv of the project's own
project/           its files, which are laid over those of common/
test_*.py          its tests, which share one `project` fixture
"""

import secrets

import psycopg
import pytest

from tests.support.plugin import on_postgres
from tests.support.system import missing

from .neighbour import Neighbour, server_url


@pytest.fixture(scope="module")
def project(request, tmp_path_factory):
    """The project beside the test's file: installed, and with an empty database."""
    if not on_postgres():
        missing("PostgreSQL")
    folder, name = request.path.parent, f"neighbour_{secrets.token_hex(4)}"
    with psycopg.connect(server_url(), autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            yield Neighbour(folder, tmp_path_factory.mktemp(folder.name), database=name)
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")
