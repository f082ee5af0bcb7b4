import pytest

from django_leasejobs.core import registry


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_handlers", dict(registry._handlers))
