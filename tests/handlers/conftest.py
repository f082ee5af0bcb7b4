import importlib
import sys
import textwrap

import pytest

from django_leasejobs.core import registry


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch, db):
    monkeypatch.setattr(registry, "_handlers", dict(registry._handlers))


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Write a project's module and import it, or reload it if it has been imported."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    names = set()

    def load(source, name="shop_jobs"):
        header = "import functools\nfrom django_leasejobs import job\n"
        (tmp_path / f"{name}.py").write_text(header + textwrap.dedent(source))
        importlib.invalidate_caches()
        names.add(name)
        known = sys.modules.get(name)
        return importlib.reload(known) if known else importlib.import_module(name)

    yield load
    for name in names:
        sys.modules.pop(name, None)
