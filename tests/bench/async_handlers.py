"""The handlers of `async_jobs`."""

import asyncio
import os
import signal
import time

from django_leasejobs import current_job, job
from tests.testapp.models import Effect


@job
async def read_and_wait():
    await Effect.objects.afirst()
    current_job().progress(1)
    await asyncio.Event().wait()


@job
async def wait(seconds):
    await asyncio.sleep(seconds)


@job(max_attempts=1, timeout=5)
async def block():
    await asyncio.sleep(0.5)
    time.sleep(3600)


@job(max_attempts=1)
async def kill_the_runner():
    await asyncio.sleep(0.5)
    os.kill(os.getpid(), signal.SIGKILL)
