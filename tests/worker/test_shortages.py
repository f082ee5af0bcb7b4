"""A shortage of connections, descriptors or threads is the worker's, unless one job causes it."""

import resource
import secrets
import sys

import psutil
import psycopg
import pytest
from django.db import connection

from django_leasejobs.models import Job
from django_leasejobs.worker.pool.throttle import Throttle, shares
from tests.support.states import fresh, history, reaches
from tests.support.waiting import wait_for
from tests.testapp.jobs import shortages

SHORT = "The worker has run out of"
RELEASED = "runs again at no cost"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.fixture
def scarce(transactional_db):
    """The settings for a role that may have six connections."""
    name = f"scarce_{secrets.token_hex(4)}"
    connection.cursor().execute(f"""
        CREATE ROLE {name} LOGIN PASSWORD 'test' CONNECTION LIMIT 6;
        GRANT ALL ON ALL TABLES IN SCHEMA public TO {name};
        GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO {name}""")
    yield {"USER": name, "PASSWORD": "test"}
    connection.cursor().execute(f"DROP OWNED BY {name}; DROP ROLE {name}")


def all_done(jobs):
    mine = Job.objects.filter(pk__in=[job.pk for job in jobs])
    wait_for(lambda: not mine.exclude(state__in=["done", "dead"]).exists())
    return set(mine.values_list("state", "failures")) == {("done", 0)}


def enqueue(handler, times, *args):
    return [handler.enqueue(*args) for _ in range(times)]


@pytest.mark.postgres
@pytest.mark.parametrize("flags", [["--concurrency=8"], ["--processes=2", "--concurrency=4"]])
def test_too_few_connections_fail_only_the_job_that_takes_them_all(scarce, workers, flags):
    innocent = enqueue(shortages.write, 100)
    greedy = shortages.connect.enqueue(50)
    innocent += enqueue(shortages.write, 100) + enqueue(shortages.connect, 5, 2)
    worker = workers.burst(*flags, database=scarce)
    assert all_done(innocent)
    assert (fresh(greedy).state, history(greedy)) == ("dead", [("raised", True)])
    assert worker.output.count(f"{SHORT} database connections") == 1
    assert "may need 10 database connections, but the role allows 6" in worker.output


@pytest.mark.postgres
def test_jobs_outlast_a_full_server_and_the_worker_takes_more_again(scarce, workers, events):
    worker = workers.start("--concurrency=3", database=scarce)
    login = connection.get_connection_params() | {"user": scarce["USER"], "password": "test"}
    others = []
    with pytest.raises(psycopg.OperationalError, match="too many connections"):  # noqa: PT012
        while True:
            others.append(psycopg.connect(**login))
    jobs = enqueue(shortages.wait_with_a_connection, 3)
    worker.wait_for_output(RELEASED, count=9)
    for other in others:
        other.close()
    events.wait_for("connected", count=3)
    events.open("finish")
    assert all_done(jobs)
    assert [history(job) for job in jobs] == [[]] * 3


def test_too_few_descriptors_fail_only_the_job_that_takes_them_all(workers):
    worker = workers.start("--max-memory=2GB")
    reaches(shortages.limit_descriptors.enqueue(128), "done")
    greedy = shortages.open_files.enqueue(1000)
    assert all_done(enqueue(shortages.open_files, 60, 40))
    assert history(reaches(greedy, "dead")) == [("raised", True)]
    # What earlier jobs have leaked is no job's fault either.
    assert all_done(enqueue(shortages.open_files, 5, 40, True))
    assert "has run out of file descriptors, and is being replaced" in worker.output
    assert worker.output.count(f"{SHORT} file descriptors") == 1


@on_linux
def test_too_few_threads_fail_only_the_job_that_takes_them_all(workers):
    worker = workers.start(env={"MALLOC_ARENA_MAX": "1"})
    reaches(shortages.limit_threads.enqueue(6 * 512 + 256), "done")
    greedy = shortages.start_threads.enqueue(100)
    assert all_done(enqueue(shortages.start_threads, 20, 3))
    assert history(reaches(greedy, "dead")) == [("raised", True)]
    assert worker.output.count(f"{SHORT} threads") == 1


@on_linux
def test_a_worker_raises_its_soft_limit_on_descriptors_and_warns_of_the_hard_one(workers):
    worker = workers.start("--concurrency=200", wait=False)
    resource.prlimit(worker.pid, resource.RLIMIT_NOFILE, (64, 256))
    worker.wait_for_output("is ready")
    [runner] = worker.runner_pids()
    assert psutil.Process(runner).rlimit(resource.RLIMIT_NOFILE) == (256, 256)
    assert "may need 424 file descriptors in a process, but `ulimit -n` allows 256" in worker.output


def test_the_limit_halves_once_for_jobs_that_ran_together_and_comes_back():
    throttle, limits = Throttle(concurrency=8, processes=2), []
    for began, now in [(1, 2), (1, 3), (4, 5)]:
        throttle.lower("threads", began, now)
        limits.append(throttle.limit)
    for now in range(9, 15):
        throttle.raise_if_due(now)
        limits.append(throttle.limit)
    assert limits == [8, 8, 4, 4, 6, 9, 13, 16, 16]
    assert shares(4, 3) == [2, 1, 1]
