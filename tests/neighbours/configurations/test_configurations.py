"""django-configurations, with a manage.py that loads a file of variables."""


def test_a_job_sees_the_configuration_that_its_worker_was_started_with(project):
    project.manage("migrate")
    for command in (
        ["runjobs"],
        ["runjobs", "--configuration", "Production"],
        ["leasejobs", "run", "--configuration=Production"],
    ):
        project.call("shop.jobs.order")
        project.manage(*command, "--burst")
    assert project.call("shop.report.jobs") == [
        ["price", "done", ["settings.Development", "8.00 NOK"]],
        ["price", "done", ["settings.Production", "10.00 NOK"]],
        ["price", "done", ["settings.Production", "10.00 NOK"]],
    ]
