"""Another app's `jobs` module may be meant for another library."""

import sys

import pytest
from django.apps import AppConfig, apps
from django.core import checks

from django_leasejobs import discovery


@pytest.fixture
def other_app(tmp_path, monkeypatch):
    (package := tmp_path / "vendor" / "reports").mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "jobs.py").write_text("import another_queue")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(apps.app_configs, "reports", AppConfig.create("vendor.reports"))
    yield
    del sys.modules["vendor.reports"], sys.modules["vendor"]


def test_the_error_names_the_app_and_the_setting(other_app):
    with pytest.raises(ModuleNotFoundError, match="another_queue") as raised:
        discovery.import_handlers()
    [note] = raised.value.__notes__
    assert "LEASEJOBS = {'EXCLUDE_APPS': ['vendor.reports']}" in note


@pytest.mark.parametrize("name", ["vendor.reports", "reports", " vendor.reports.jobs "])
def test_an_excluded_app_is_not_imported(other_app, settings, name):
    settings.LEASEJOBS = {"EXCLUDE_APPS": [name]}
    discovery.import_handlers()
    assert "vendor.reports.jobs" not in sys.modules


def test_the_error_says_why_the_setting_had_no_effect(other_app, settings):
    settings.LEASEJOBS = {"EXCLUDE_APPS": "reports"}
    with pytest.raises(ModuleNotFoundError) as raised:
        discovery.import_handlers()
    assert "LEASEJOBS['EXCLUDE_APPS'] must be a list" in raised.value.__notes__[1]


def test_an_excluded_app_that_is_not_installed_gets_a_warning(settings):
    settings.LEASEJOBS = {"EXCLUDE_APPS": ["testap", "auth"]}
    [warning] = checks.run_checks(tags=["leasejobs"])
    assert (warning.id, "Did you mean 'testapp'?" in warning.msg) == ("leasejobs.W041", True)
