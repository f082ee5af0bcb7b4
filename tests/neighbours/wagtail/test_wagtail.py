"""Wagtail, whose own tasks keep the search index and delete files."""


def test_wagtails_tasks_run_on_the_worker_with_no_warning(project):
    assert "(leasejobs." not in project.manage("migrate")
    assert "IMPORTS" not in project.manage("shell", "-c", "import shop.story; shop.story.edit()")
    before = project.call("shop.story.look")
    assert (before["found"], before["files"]) == ([], ["new.txt", "old.txt"])
    assert "Leaving jobs" not in project.work()
    project.call("shop.story.tidy")
    project.work()
    after = project.call("shop.story.look")
    assert (after["found"], after["files"]) == (["Rhubarb jam", "Rhubarb prices"], ["new.txt"])
    assert after["jobs"] == [
        ["delete_file_from_storage_task", "done"],
        ["insert_or_update_object_task", "done"],
        ["update_reference_index_task", "done"],
    ]
