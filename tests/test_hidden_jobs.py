"""Set-ups that would store jobs where no worker looks are reported, and sound ones are not."""

import secrets

import django
import pytest
from django.core import checks
from django.db import connection

from django_leasejobs.apps import LeaseJobsConfig

APP, CONFIG = "django_leasejobs", f"django_leasejobs.apps.{LeaseJobsConfig.__name__}"
TASKS = {"default": {"BACKEND": "django_leasejobs.backend.LeaseJobsBackend"}}


def problems(**options):
    found = checks.run_checks(tags=["leasejobs", "database"], **options)
    return [message.id for message in found if message.id[-3:-1] == "03"]


@pytest.fixture
def tenants(monkeypatch):
    monkeypatch.setattr(connection, "schema_name", "public", raising=False)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"SHARED_APPS": [APP], "TENANT_APPS": ["shop"]}, []),
        ({"SHARED_APPS": ["shop"], "TENANT_APPS": (CONFIG,)}, ["leasejobs.E030"]),
        ({"SHARED_APPS": [CONFIG], "TENANT_APPS": [APP]}, ["leasejobs.W030"]),
        (
            {
                "HAS_MULTI_TYPE_TENANTS": True,
                "TENANT_TYPES": {"public": {"APPS": [APP]}, "gold": {"APPS": [APP]}},
            },
            ["leasejobs.W030"],
        ),
        ({"TENANT_APPS": [APP], "LEASEJOBS": {"DATABASE": "other"}}, []),
    ],
)
def test_the_app_belongs_in_the_shared_schema_alone(settings, tenants, given, expected):
    for name, value in given.items():
        setattr(settings, name, value)
    assert problems(databases=[]) == expected


@pytest.mark.postgres
def test_a_job_table_that_is_left_in_a_tenants_schema_is_reported(db, settings, tenants):
    settings.SHARED_APPS, settings.TENANT_APPS = [APP], []
    assert problems(databases=["default"]) == []
    connection.cursor().execute("CREATE SCHEMA a; CREATE TABLE a.leasejobs_job ()")
    assert problems(databases=["default"]) == ["leasejobs.W031"]


@pytest.mark.postgres
@pytest.mark.parametrize(
    ("policies", "hidden"),
    [
        ([], True),
        (["USING (true)"], False),
        (["USING (current_user LIKE 'work%')"], False),
        (["TO pg_monitor USING (true)"], True),
        (["FOR SELECT USING (true)"], True),
        (["USING (queue = 'mail')"], True),
        (["USING (current_setting('app.tenant') = 'a')"], True),
        (["USING (true)", "AS RESTRICTIVE USING (queue = 'mail')"], True),
    ],
)
def test_row_security_is_reported_for_a_role_that_it_hides_jobs_from(db, policies, hidden):
    run, role = connection.cursor().execute, f"worker_{secrets.token_hex(4)}"
    run("ALTER TABLE leasejobs_job ENABLE ROW LEVEL SECURITY")
    for number, policy in enumerate(policies):
        run(f"CREATE POLICY policy_{number} ON leasejobs_job {policy}")
    assert problems(databases=["default"]) == []  # The owner sees everything.
    run(f"CREATE ROLE {role}; SET LOCAL ROLE {role}")
    assert problems(databases=["default"]) == ["leasejobs.W032"] * hidden


@pytest.mark.postgres
def test_a_worker_says_when_row_security_hides_jobs_from_it(workers):
    run, role = connection.cursor().execute, f"worker_{secrets.token_hex(4)}"
    run(f"CREATE ROLE {role} LOGIN PASSWORD 'test' IN ROLE pg_read_all_data, pg_write_all_data")
    run("ALTER TABLE leasejobs_job ENABLE ROW LEVEL SECURITY")
    try:
        worker = workers.start(database={"USER": role, "PASSWORD": "test"}, wait=False)
        worker.wait_for_output(f"on leasejobs_job can hide rows from the role '{role}'")
    finally:
        workers.close()
        run(f"ALTER TABLE leasejobs_job DISABLE ROW LEVEL SECURITY; DROP ROLE {role}")


def test_the_tasks_backend_without_the_app_fails_the_check(workers):
    # From Django 6.0 the framework needs no app, and has its check once it is imported.
    apps = ["django_tasks"] if django.VERSION < (6, 0) else ["django.tasks"]
    settings = {"INSTALLED_APPS": apps, "TASKS": TASKS, "ROOT_URLCONF": None}
    check = workers.manage("check", settings=settings)
    assert (check.wait(), check.output.count("leasejobs.E031")) == (1, 1)
