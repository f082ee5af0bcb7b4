"""django-tenants, with one queue in the public schema for all tenants."""

import pytest


def test_jobs_work_in_their_own_tenant_and_leave_it_to_no_other_job(project):
    assert "leasejobs." not in project.manage("makemigrations", "customers", "shop")
    assert "(leasejobs." not in project.manage("migrate_schemas", "--shared")
    project.call("shop.story.begin")
    project.work("--concurrency=1")
    end = project.call("shop.story.end")
    assert end["orders"] == {"a": ["rye", "tea"], "b": ["jam"]}
    assert end["jobs"] == [
        *(["place", "done", count] for count in (1, 1, 1, 2)),
        ["stay_in", "done", 2],
        ["look", "done", ["public", "public", None]],
        ["stay_in", "dead", None],
        ["look", "done", ["public", "public", None]],
    ]


@pytest.mark.parametrize(
    ("lists", "status", "check"),
    [("TENANT_APPS", 1, "leasejobs.E030"), ("SHARED_APPS TENANT_APPS", 0, "leasejobs.W030")],
)
def test_a_queue_in_each_tenants_schema_is_reported(project, lists, status, check):
    assert check in project.manage("check", env={"JOBS_IN": lists}, status=status)
