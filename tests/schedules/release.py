"""Code for a worker's IMPORTS. It declares the schedules that a test puts in the environment."""

import json
import os

from django_leasejobs import job, schedule
from tests.testapp.jobs.recurring import tick


@job(name="recurring.new", queue="new")
def new():
    tick("new")


for _name, _options in json.loads(os.environ["LEASEJOBS_TEST_SCHEDULES"]).items():
    schedule(_name, new if _options.pop("new", False) else tick, **_options)
