"""Handlers that the benchmarks time."""

import time

from django_leasejobs import job
from django_leasejobs.workflows import gather, step, wait_for


@job
def lateness(since):
    return time.time() - since


@job
def nap(seconds):
    time.sleep(seconds)


@job(max_running=1)
def single_file(n):
    pass


@job(rate="1/d")
def daily(n):
    pass


@job(fair_by="{tenant}")
def fair(tenant, seconds=0.0):
    """Return when the job ended, unless it is one that does nothing."""
    if seconds:
        time.sleep(seconds)
        return time.time()
    return None


@job
def unfair(tenant, seconds=0.0):
    pass


@job(ordered_by="{account}")
def ordered(account):
    pass


@step
def echo(n):
    return n


@step(atomic=True)
def atomic_echo(n):
    return n


@job
def five_steps(atomic=False):
    for n in range(5):
        (atomic_echo if atomic else echo)(n)


@job
def waiter(n):
    return wait_for(f"go:{n}", timeout=86400)


@job
def child(n):
    return n


@job
def parent(count, queue="default"):
    return sum(gather(map(child.using(queue=queue).bind, range(count))))


@job(max_running=1, limit_by="{account}")
def per_account(account):
    return time.time()


@job(rate="1/d", limit_by="{account}")
def daily_per_account(account):
    return time.time()


@job
def succeeds(n):
    pass


@job(max_attempts=1)
def dies(n):
    raise ValueError(f"Job {n} has failed.")


@job(backoff=3600)
def fails(n):
    raise ValueError(f"Job {n} has failed.")
