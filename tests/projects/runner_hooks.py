"""Hooks for a runner's start and end. Only workers that name it in IMPORTS load it."""

import asyncio
import threading

from django.db import connection

from django_leasejobs import job, on_runner_end, on_runner_start
from django_leasejobs.models import Job
from tests.support.events import emit, is_open

opened = {}


@on_runner_start
def set_up():
    if is_open("broken"):
        raise ValueError("no licence")
    emit("set_up", main=threading.current_thread() is threading.main_thread())
    connection.ensure_connection()


@on_runner_start
async def open_client():
    opened["loop"] = asyncio.get_running_loop()
    emit("opened", jobs=await Job.objects.acount())


@on_runner_end
def tear_down():
    emit("torn_down")


@on_runner_end
async def close_client():
    emit("closed", same_loop=asyncio.get_running_loop() is opened["loop"])
    raise ValueError("cannot close")


@job(name="use_client")
async def use_client():
    emit("used", opened=bool(opened))
