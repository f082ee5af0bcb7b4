"""Schedules that are made and edited at run time."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.core import serializers
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.forms import modelform_factory

from django_leasejobs.db import clock
from django_leasejobs.models import Job, Occurrence, Schedule
from django_leasejobs.schedules import actions, after_migrate
from tests.schedules.helpers import DAY, HOUR, SECOND, T0, change, fire, fired, fresh, history, make
from tests.testapp.jobs import basics, recurring

pytestmark = pytest.mark.django_db

SOUND = {"name": "s", "handler": recurring.report.name, "args": [4], "cron": "0 9 * * *"}
Form = modelform_factory(Schedule, fields="__all__")
POSTED = SOUND | {"args": "[4]", "catch_up": "latest", "overlap": "allow"}


def test_input_as_people_type_it_is_stored_in_its_clean_form():
    clean = fresh(Schedule.objects.create(**SOUND | {"name": "clean", "cron": "0 9 * * 1-5"}))
    typed = Schedule(
        name=" typed ", handler=" recurring.former ", args=(4,), cron=" 0\t9  *\xa0* Mon-FRI\n",
        timezone="utc", catch_up=" LATEST", overlap="Allow", late_after="300", kwargs=None,
    )  # fmt: skip
    typed.full_clean()
    typed.save()
    rows = Schedule.objects.order_by("id").values()
    assert rows[1] | {"id": clean.id, "name": "clean"} == rows[0]
    assert rows[1]["name"] == "typed"


def test_durations_may_be_timedeltas_and_the_zone_defaults_to_the_projects(settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    row = fresh(make(every=timedelta(minutes=5), late_after=HOUR))
    assert (row.every, row.late_after, row.timezone) == (300, 3600, "Asia/Tokyo")
    assert fresh(make("z", timezone=ZoneInfo("Europe/Oslo"))).timezone == "Europe/Oslo"


@pytest.mark.parametrize(
    ("fields", "blamed", "text"),
    [
        ({"cron": "0 0 30 2 *"}, "cron", "day 30 never occurs"),
        ({"cron": "0 0 9 * * *"}, "cron", "field"),
        ({"cron": "0 9 * * * /usr/bin/backup --all"}, "cron", "command"),
        ({"cron": "* " * 10_000}, "cron", "limit"),
        ({"cron": "* 2 * 3 0#2", "timezone": "America/New_York"}, "cron", "no occurrence"),
        ({"cron": ""}, "cron", "Give cron"),
        ({"every": 60}, "cron", "not both"),
        ({"cron": "", "every": 0.5}, "every", "between 1"),
        ({"cron": "", "every": float("nan")}, "every", "between 1"),
        ({"cron": "", "every": "5m"}, "every", "number of seconds"),
        ({"timezone": "Europe/Berlim"}, "timezone", "Europe/Berlin"),
        ({"handler": "os.system"}, "handler", "No handler is named"),
        ({"handler": print}, "handler", "not a handler"),
        ({"handler": recurring.report.using(delay=5)}, "handler", "only queue and priority"),
        ({"handler": recurring.report.using(key="k")}, "handler", "only queue and priority"),
        ({"handler": recurring.report.using(expires=60)}, "handler", "only queue and priority"),
        ({"args": []}, "kwargs", "account"),
        ({"args": [1, 2, 3]}, "args", "too many"),
        ({"args": "4"}, "args", "must be a list"),
        ({"args": [{1, 2}]}, "args", "Pass a list"),
        ({"args": ["x" * 2**21]}, "args", "limit"),
        ({"kwargs": {"sinse": 1}}, "kwargs", "Did you mean 'since'"),
        ({"name": "a\0b"}, "name", "printable text"),
        ({"catch_up": "lastest"}, "catch_up", "Did you mean 'latest'"),
        ({"late_after": -1}, "late_after", "between 1"),
    ],
)
def test_what_cannot_fire_is_refused_on_every_way_in(fields, blamed, text):
    for way_in in (
        lambda row: row.full_clean(),
        lambda row: row.save(),
        lambda row: Schedule.objects.bulk_create([Schedule(**SOUND | {"name": "fine"}), row]),
    ):
        with pytest.raises(ValidationError) as caught:
            way_in(Schedule(**SOUND | fields))
        assert list(caught.value.message_dict) == [blamed]
        assert text in caught.value.messages[0]
    assert not Schedule.objects.exists()


def test_new_rows_fire_but_never_for_the_past():
    before = clock()
    fields = {"handler": basics.noop.name, "cron": "@yearly", "catch_up": "all", "next_run_at": T0}
    Schedule.objects.create(name="created", **fields)
    Schedule.objects.bulk_create([Schedule(name="bulk", **fields)])
    del fields["next_run_at"]
    fixture = [{"model": "django_leasejobs.schedule", "fields": {"name": "loaded", **fields}}]
    next(serializers.deserialize("python", fixture)).save()
    fire()
    assert not Job.objects.exists()
    fire(due := before.replace(before.year + 1, 1, 1, 0, 0, 0, 0))
    assert fired("created") == fired("bulk") == fired("loaded") == [due]


def test_saving_a_stale_instance_undoes_no_progress_and_no_pause():
    stale = make(since=T0)
    fire(T0)
    stale.args = [1]
    stale.save()
    assert (fresh(stale).args, fresh(stale).next_run_at) == ([1], T0 + HOUR)
    assert fresh(stale).last_job == Job.objects.get()
    actions.pause(stale)
    stale.every = 5
    stale.save()
    assert (fresh(stale).paused, fresh(stale).next_run_at) == (True, None)


@pytest.mark.parametrize("update_fields", [None, ["cron"]])
def test_new_times_count_from_now_and_what_was_due_is_recorded(update_fields):
    row = make(cron="@yearly", since=T0, catch_up="all")
    row.cron = "@HOURLY"
    before = clock()
    row.save(update_fields=update_fields)
    assert before < fresh(row).next_run_at == row.next_run_at <= clock() + HOUR
    assert history(row)[0][:2] == ("changed", T0.replace(2022, 1, 1))


def test_a_partial_save_is_checked_as_it_will_be_stored():
    row = make(every=60)
    row.cron, row.every = "@daily", None
    with pytest.raises(ValidationError, match="not both"):
        row.save(update_fields=["cron"])


@pytest.mark.parametrize("how", ["update", "bulk_update", "upsert"])
def test_times_that_are_changed_in_bulk_are_taken_up(how):
    row = make(every=36500 * 86400, catch_up="all")
    row.every, before = 60, clock()
    if how == "update":
        Schedule.objects.update(every=60)
    elif how == "bulk_update":
        Schedule.objects.bulk_update([row], ["every"])
    else:
        again = Schedule(name=row.name, handler=row.handler, every=60)
        Schedule.objects.bulk_create(
            [again], update_conflicts=True, unique_fields=["name"], update_fields=["every"]
        )
    fire(clock() + 60 * SECOND)
    assert before - SECOND < fired()[0]
    assert fired()[0].second == 0


@pytest.mark.parametrize("how", ["update", "fixture", "data migration"])
def test_a_row_written_unchecked_is_not_overdue_before_its_first_occurrence(how):
    fields = {"name": "s", "handler": basics.noop.name, "cron": "@yearly", "timezone": "Asia/Tokyo"}
    expected = make("saved", cron="@yearly", timezone="Asia/Tokyo").next_run_at
    if how == "update":
        make(cron="@yearly")
        assert Schedule.objects.filter(timezone="UTC").update(timezone="Asia/Tokyo") == 1
    elif how == "fixture":
        fixture = [{"model": "django_leasejobs.schedule", "fields": fields}]
        next(serializers.deserialize("python", fixture)).save()
    else:
        QuerySet(Schedule).bulk_create([Schedule(**fields)])
        after_migrate.sync_after_migrate("default")
    assert Schedule.objects.get(name="s").next_run_at == expected
    assert not Schedule.objects.overdue(expected)


def test_times_that_were_made_unreadable_become_overdue():
    change(make(cron="@yearly"), timezone="Mars/Olympus")
    assert Schedule.objects.overdue(clock() + HOUR)


def test_mending_a_broken_row_lets_it_catch_up_at_once():
    row = change(make(since=T0), handler="gone")
    fire(T0)
    row.handler = basics.noop.name
    row.save()
    fire(T0)
    assert fired() == [T0]


def test_deleting_a_schedule_keeps_its_jobs():
    row = make(since=T0)
    fire(T0)
    row.delete()
    assert (Occurrence.objects.count(), fired()) == (0, [T0])


def test_a_form_gives_back_the_arguments_that_it_showed():
    row = make(handler=recurring.report, args=["é<"], kwargs={"since": date(2027, 1, 2)})
    shown = {field.name: field.value() for field in Form(instance=row)}
    form = Form({k: v for k, v in shown.items() if v is not None}, instance=fresh(row))
    assert form.is_valid(), form.errors
    assert not form.has_changed()
    assert (fresh(form.save()).args, fresh(row).kwargs) == (row.args, row.kwargs)


@pytest.mark.parametrize("text", ["[4] 5", "[4", "{'a': 1}", '"4"', "[NaN]", "[" * 100_000])
def test_a_form_refuses_bad_arguments_and_keeps_what_was_typed(text):
    form = Form(POSTED | {"args": text})
    assert "args" in form.errors
    assert form["args"].value() == text


def test_a_form_with_only_some_fields_works():
    row = make(cron="@daily")
    Times = modelform_factory(Schedule, fields=["cron", "timezone"])  # noqa: N806
    assert list(Times({"cron": "61 * * * *"}, instance=fresh(row)).errors) == ["cron"]
    Times({"cron": "0 9 * * *", "timezone": "asia/tokyo"}, instance=row).save()
    assert fresh(row).next_run_at.astimezone(ZoneInfo("Asia/Tokyo")).hour == 9
    assert list(Form(POSTED).errors) == ["name"]


def test_instants_are_right_with_use_tz_off(settings):
    settings.USE_TZ, settings.TIME_ZONE = False, "America/New_York"
    row = make(cron="30 1 * * *", catch_up="all")
    assert (fresh(row).next_run_at.hour, fresh(row).next_run_at.minute) == (1, 30)
    assert timedelta() < fresh(row).next_run_at - clock() <= DAY + HOUR
    assert not Schedule.objects.overdue()
    assert actions.backfill(row, datetime(2021, 11, 7), datetime(2021, 11, 8, 1, 30)) == 2
    assert [moment.isoformat() for moment in fired()] == [
        "2021-11-07T05:30:00+00:00",
        "2021-11-08T06:30:00+00:00",
    ]
    assert history(row) == [("backfilled", *fired(), 2)]
    assert Schedule.objects.overdue().count() == 0
    change(row, next_run_at=clock() - HOUR)
    assert Schedule.objects.overdue().count() == 1
