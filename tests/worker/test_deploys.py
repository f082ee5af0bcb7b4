"""Workers whose code, or whose database, is not the one that their jobs expect."""

import signal

from django.core.management import call_command

from django_leasejobs.models import Job
from tests.support.states import fresh, history, reaches
from tests.testapp.jobs import basics, faults

NEXT_RELEASE = {"LEASEJOBS": {"IMPORTS": ["tests.testapp.next_release"]}}


def stored(**fields):
    """A job as other code would have stored it."""
    job = basics.noop.using(priority=10).enqueue()
    Job.objects.filter(pk=job.pk).update(**fields)
    return job


def test_an_old_worker_leaves_new_jobs_and_new_arguments_for_a_worker_that_knows_them(workers):
    new_name = stored(name="tests.brand_new")
    new_argument = stored(name=basics.echo.name, kwargs={"value": "a", "times": 2})
    behind = basics.echo.enqueue("old")
    old = workers.start("--concurrency=1")
    reaches(behind, "done")
    old.wait_for_output("Leaving", count=2)
    assert [reaches(job, "ready").attempts for job in (new_name, new_argument)] == [0, 0]
    workers.start(settings=NEXT_RELEASE)
    for job, result in ((new_name, "new"), (new_argument, "aa")):
        done = reaches(job, "done")
        assert (done.result, done.attempts, history(job)) == (result, 1, [])
    assert old.output.count("Leaving") == 2


def test_a_former_name_resolves_through_aliases(workers):
    job = stored(name="tests.former_name", args=[5])
    workers.burst()
    assert (fresh(job).state, fresh(job).result) == ("done", 5)


def test_a_stored_name_can_only_run_a_registered_handler(workers, events):
    made = events.directory / "made"
    jobs = [
        stored(name="os.mkdir", args=[str(made)]),
        stored(name=f"{faults.__name__}.not_a_handler"),
        stored(name=f"{basics.mark.name}.func", args=[1]),
    ]
    workers.burst()
    assert {(fresh(job).state, fresh(job).attempts) for job in jobs} == {("ready", 0)}
    assert not made.exists()
    assert not events.all("ran")


def test_a_worker_that_starts_before_migrate_says_so_once_and_waits(workers):
    call_command("migrate", "django_leasejobs", "zero", verbosity=0)
    try:
        worker = workers.start(wait=False)
        worker.wait_for_output("run `manage.py migrate`")
    finally:
        call_command("migrate", "django_leasejobs", verbosity=0)
    reaches(basics.noop.enqueue(), "done")
    assert worker.output.count("ERROR") == 1
    assert "Traceback" not in worker.output


def test_a_worker_that_starts_before_its_database_says_so_once_and_waits(workers, own_postgres):
    job = basics.noop.enqueue()
    own_postgres.stop()
    worker, impatient = workers.start(wait=False), workers.start(wait=False)
    for each in (worker, impatient):
        each.wait_for_output("The database is unavailable")
    impatient.signal(signal.SIGTERM)
    assert impatient.wait() == 0
    own_postgres.start()
    reaches(job, "done")
    assert worker.output.count("ERROR") == 1
    assert "Traceback" not in worker.output
