from datetime import timedelta

import pytest
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import connections, models

from django_leasejobs import conf, job
from django_leasejobs.core import registry
from django_leasejobs.models import Job
from tests.testapp.models import Effect


def problems():
    found = checks.run_checks(tags=["leasejobs"])
    return {message.id: f"{message.msg} {message.hint}" for message in found}


def test_the_defaults_and_sound_settings_pass(settings):
    assert problems() == {}
    settings.LEASEJOBS = {"LEASE": timedelta(minutes=1), "MAX_AGE": {"mail": 60}, "KEEP": None}
    assert problems() == {}
    assert (conf.config().lease, conf.config().max_age) == (60, {"*": 300, "mail": 60})


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"LEESE": 30}, "no setting 'LEESE'. Did you mean 'LEASE'?"),
        ({"lease": 30}, "Did you mean 'LEASE'?"),
        ({"LEASE": "30"}, "LEASEJOBS['LEASE'] must be a number of seconds or a timedelta"),
        ({"LEASE": 0}, "between 1 seconds and 100 years"),
        ({"DATABASE": "defualt"}, "Did you mean 'default'?"),
        ({"IMPORTS": "app.tasks"}, "must be a list"),
        ({"MAX_AGE": {"mail": "5m"}}, "LEASEJOBS['MAX_AGE']['mail']"),
        ({"TOKEN": 1234}, "must be a string, not a int"),
        ({"SENTRY_CHECK_INS": "nightly"}, "must be True or a list of schedule names"),
        ([], "must be a dict"),
    ],
)
def test_a_bad_setting_fails_the_check_with_its_cause(settings, given, reason):
    settings.LEASEJOBS = given
    assert reason in problems()["leasejobs.E001"]
    with pytest.raises(ImproperlyConfigured):
        conf.config()


def test_another_engine_is_refused(monkeypatch):
    monkeypatch.setattr(connections["default"], "vendor", "mysql")
    assert "needs PostgreSQL 14 or later" in problems()["leasejobs.E002"]


@pytest.fixture
def atomic_handler(monkeypatch):
    monkeypatch.setattr(registry, "_handlers", {})
    job(atomic=True, name="post")(lambda: None)


def test_atomic_is_refused_with_a_separate_database(settings, atomic_handler):
    settings.LEASEJOBS = {"DATABASE": "other"}
    assert "post has atomic=True" in problems()["leasejobs.E003"]


def test_atomic_asks_for_read_committed(monkeypatch, atomic_handler):
    monkeypatch.setitem(connections["default"].settings_dict["OPTIONS"], "isolation_level", 4)
    assert "READ COMMITTED" in problems()["leasejobs.E004"]


@pytest.mark.parametrize("enforced", [True, False])
def test_a_foreign_key_that_would_block_pruning_is_refused(monkeypatch, enforced):
    field = models.ForeignKey(Job, models.SET_NULL, null=True, db_constraint=enforced)
    field.model, field.name = Effect, "job"
    monkeypatch.setattr(Effect._meta, "local_fields", [field])
    assert ("leasejobs.E006" in problems()) == enforced
