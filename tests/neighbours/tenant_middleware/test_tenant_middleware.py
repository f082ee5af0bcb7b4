"""django-tenants with our middleware, and modelsearch, whose task knows nothing of tenants."""


def test_our_jobs_and_another_packages_tasks_run_in_their_tenant(project):
    project.manage("makemigrations", "customers", "shop")
    assert "(leasejobs." not in project.manage("migrate_schemas", "--shared")
    project.call("shop.story.begin")
    project.work("--concurrency=2")
    end = project.call("shop.story.end")
    assert end["found"] == {"a": ["green tea"], "b": ["black tea"]}
    assert sorted(end["done"][:2]) == [["insert_or_update_object_task", s, None] for s in "ab"]
    assert end["done"][2:] == [
        ["count", "b", 1],
        ["look", None, "public"],
        ["look", "b", "b"],
        ["place", "a", 1],
        ["place", "b", 2],
    ]
    assert ["No tenant has the schema 'deleted'" in error for error in end["dead"]] == [True]

    # A workflow's steps, undos and children run in its tenant, and it hears only that tenant.
    project.call("shop.story.ask_for_reviews")
    project.work()
    assert project.call("shop.story.answer_two") == [True, True]
    project.work()
    assert project.call("shop.story.reviews") == {
        "x": ["done", ["x"], ["jam of x"]],
        "y": ["cancelled", None, []],
        "z": ["waiting", None, ["jam of z"]],
    }


def test_tenants_without_the_middleware_are_reported(project):
    assert "leasejobs.W050" in project.manage("check", env={"WITHOUT_MIDDLEWARE": "1"})
