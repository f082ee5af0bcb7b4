"""Handlers that open batches, and their callbacks."""

from dataclasses import asdict

from django_leasejobs import GiveUp, batch, current_job, job
from django_leasejobs.core.running_job import running
from tests.support.events import emit, gate

from . import basics


@job
def member(n=0, fails=False):
    if fails:
        raise GiveUp("told to")


@job
def finished(label=""):
    return asdict(current_job().batch)


@job
def succeeded(label=""):
    return asdict(current_job().batch)


@job
async def acounted():
    return asdict(current_job().batch)


@job(key="{period}")
def keyed_report(period):
    pass


@job(max_running=1)
def limited(n=0):
    pass


@job
def stage(number, last):
    if number <= last:
        with batch(on_success=stage.bind(number + 1, last)) as members:
            members.add_many(member, ({"n": number} for _ in range(3)))


@job(backoff=0)
def two_batches():
    for label in "ab":
        with batch(on_success=succeeded.bind(label)) as members:
            members.add(member.bind())


@job(backoff=0)
def parent(wait_inside=False):
    """On its first attempt it waits, with its batch either still open or just stored."""
    first = current_job().attempt == 1
    with batch(on_success=succeeded.bind(), on_finish=finished.bind()) as members:
        members.add_many(basics.mark, ({"n": n} for n in range(20)))
        if first and wait_inside:
            emit("waiting")
            gate("go on")
    if first and not wait_inside:
        emit("waiting")
        gate("go on")


@job
def stops_early():
    with batch() as members:
        members.add(member.bind())
        running.get().request_stop("timeout")
        if not current_job().cancelled:
            members.add(member.bind())


@job(backoff=0)
def pages():
    current_job().save_checkpoint("past the first page")
    with batch() as members:
        members.add(member.bind())
