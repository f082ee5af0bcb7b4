"""Handlers that log."""

import asyncio
import contextvars
import logging
import os
import signal
import time

from asgiref.sync import sync_to_async

from django_leasejobs import Snooze, current_job, job
from django_leasejobs.core.running_job import running
from django_leasejobs.execution.kept_logs import log_text
from tests.support.events import agate, emit, gate

logger = logging.getLogger(__name__)


@job(max_attempts=2, backoff=0)
def say(lines, times=1, fail=True, password=None):
    for n in range(times):
        for line in lines:
            logger.warning(line.format(n=n, attempt=current_job().attempt, password=password))
    if fail:
        raise ValueError("it broke")


@job(keep_logs=True)
def kept(line):
    logger.warning(line)
    return 7


@job(keep_logs=True, atomic=True)
def kept_atomically(line):
    logger.warning(line)


@job(max_attempts=1)
def oddly():
    logger.warning("%d items", "no number")
    try:
        {}["key"]
    except KeyError:
        logger.exception("caught")
    contextvars.Context().run(logger.warning, "of no job")
    raise ValueError("it broke")


@job
def snoozer():
    logger.warning("not yet")
    raise Snooze(3600)


@job(max_attempts=1)
def beside(name):
    logger.info("%s before", name)
    emit("started")
    gate("finish")
    logger.info("%s after", name)
    raise ValueError("it broke")


@job(max_attempts=1)
async def abeside(name):
    async def in_a_task():
        logger.info("%s before", name)

    await asyncio.create_task(in_a_task())
    emit("started")
    await agate("finish")
    await sync_to_async(logger.info)("%s after", name)
    raise ValueError("it broke")


@job(max_attempts=1, timeout=1)
def hang(password):
    logger.info("waiting with %s", password)
    time.sleep(600)


@job(max_attempts=1)
def crash():
    logger.info("about to crash")
    os.kill(os.getpid(), signal.SIGKILL)


@job(max_attempts=1)
def rotate(letters):
    """Log a token before and after saving it. The lines are read each time, as a worker does."""
    for letter in letters:
        logger.warning("got %s", token := f"{letter}7" * 6)
        log_text(running.get())
        current_job().save_checkpoint({"token": token})
        logger.warning("saved %s", token)
        log_text(running.get())
    raise ValueError("it broke")
