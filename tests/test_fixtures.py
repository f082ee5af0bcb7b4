"""A dump loads into a database that `migrate` has just made."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import IntegrityError, models

from django_leasejobs import schedule, schedules
from django_leasejobs.models import Job, Schedule
from django_leasejobs.schedules import declarations, sync_rows
from tests.schedules.helpers import HOUR, T0, fire, make
from tests.testapp.jobs import basics

pytestmark = pytest.mark.django_db

MODELS = list(apps.get_app_config("django_leasejobs").get_models())
RESULTS = [Decimal("1.10"), date(2027, 1, 1), datetime(2027, 1, 1, tzinfo=UTC), "12", 12, {"a": 1}]


@pytest.fixture(autouse=True)
def _declared(monkeypatch):
    monkeypatch.setattr(declarations, "_declared", {})
    monkeypatch.setattr(sync_rows, "_started", set())
    for name in ("a", "b"):
        schedule(name, basics.noop, every=3600)


def add_any_row(model):
    """A row with something in each required column. Its foreign keys point at pruned rows."""
    kinds = {models.DateTimeField: T0, models.TextField: "x", models.BooleanField: True}
    values = {
        field.attname: next((v for kind, v in kinds.items() if isinstance(field, kind)), 99)
        for field in model._meta.concrete_fields
        if not (field.null or field.primary_key or field.has_default() or field.has_db_default())
    }
    model.objects.create(**values)


def contents():
    def as_dumped(value):  # Django's JSON keeps milliseconds.
        if isinstance(value, datetime):
            return value.replace(microsecond=value.microsecond // 1000 * 1000)
        return value

    return {
        model: [list(map(as_dumped, row)) for row in model.objects.order_by("pk").values_list()]
        for model in MODELS
    }


@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        ("json", []),
        ("json", ["--natural-primary"]),
        ("json", ["--natural-foreign"]),
        ("json", ["--natural-primary", "--natural-foreign"]),
        ("xml", ["--natural-primary", "--natural-foreign"]),
    ],
    ids=str,
)
def test_every_model_comes_back_as_it_was_dumped(tmp_path, kind, flags):
    first = make("by-hand").pk
    schedules.sync("")
    Schedule.objects.update(next_run_at=T0)
    fire(T0 + HOUR)
    for result in RESULTS:
        Job.objects.filter(pk=basics.noop.enqueue().pk).update(result=result)
    for model in MODELS:
        if not model.objects.exists():
            add_any_row(model)
    before, dump = contents(), tmp_path / f"dump.{kind}"
    call_command("dumpdata", "django_leasejobs", *flags, format=kind, output=dump, verbosity=0)

    for model in MODELS:
        model.objects.all().delete()
    schedules.sync("")
    # In a new database, the declared schedules have ids that the dump uses for others.
    Schedule.objects.filter(name="b").update(id=first + 1)
    call_command("loaddata", dump, verbosity=0)
    assert contents() == before
    call_command("loaddata", dump, verbosity=0)
    assert contents() == before


def load_schedule(tmp_path, **entry):
    fields = {"name": "a", "handler": basics.noop.name, "every": 60}
    path = tmp_path / "fixture.json"
    path.write_text(json.dumps([{"model": "django_leasejobs.schedule", "fields": fields} | entry]))
    call_command("loaddata", path, verbosity=0)


def test_a_fixture_without_an_id_replaces_the_declared_row(tmp_path):
    schedules.sync("")
    declared = Schedule.objects.get(name="a")
    load_schedule(tmp_path)
    assert Schedule.objects.get(pk=declared.pk).every == 60


def test_a_schedule_that_has_fired_is_not_deleted_for_a_fixture(tmp_path):
    schedules.sync("")
    Schedule.objects.update(next_run_at=T0)
    fire(T0)
    with pytest.raises(IntegrityError):
        load_schedule(tmp_path, pk=10**9)
    assert Schedule.objects.get(name="a").history.count() == 1
