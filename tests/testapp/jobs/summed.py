"""Members that return something, and callbacks that read it."""

from django_leasejobs import GiveUp, current_job, job


@job
def total(fails=False):
    if fails:
        raise GiveUp("told to")
    return sum(current_job().batch.results())


@job
async def acollect():
    return [value async for value in current_job().batch.aresults()]


@job(key="{value}", key_until="finished")
def keyed_echo(value):
    return value
