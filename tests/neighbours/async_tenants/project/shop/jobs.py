import asyncio
import os

import httpx

from django_leasejobs import job, on_runner_end

from .models import Order

client = httpx.AsyncClient(timeout=60, trust_env=False)


@on_runner_end
async def close_client():
    await client.aclose()
    print("The client is closed.", flush=True)


@job(max_attempts=1)
async def announce(pk):
    order = await Order.objects.aget(pk=pk)
    response = await client.post(os.environ["RECEIVER"], content=order.item)
    order.receipt = response.raise_for_status().text
    await order.asave()
    await confirm.aenqueue(pk)
    return type(asyncio.get_running_loop()).__module__.partition(".")[0]


@job(atomic=True, max_attempts=1)
async def confirm(pk):
    order = await Order.objects.aget(pk=pk)
    order.receipt += ", confirmed"
    await order.asave()
