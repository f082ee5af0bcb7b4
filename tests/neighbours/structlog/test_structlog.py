"""django-structlog, whose request id must reach the lines of the request's jobs, and no others."""

import json


def test_a_jobs_lines_name_the_job_and_the_request_behind_it(project):
    assert "(leasejobs." not in project.manage("migrate")
    request_id, first = project.call("shop.story.order")
    output = project.work("--concurrency=1")
    lines = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    keys = ("request_id", "order", "job_name", "parent_job_id")
    assert {line["event"]: [line.get(key) for key in keys] for line in lines} == {
        "packed": [request_id, 7, "shop.jobs.pack", None],
        "shipped": [request_id, 7, "shop.jobs.ship", first],
        "swept": [None, None, "shop.jobs.sweep", None],
    }
