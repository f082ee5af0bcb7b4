"""`leasejobs pause` and `resume`."""

from argparse import ArgumentParser
from typing import Any

from django.core.management.base import OutputWrapper

from django_leasejobs import actions
from django_leasejobs.models import Queue
from django_leasejobs.monitoring.queue_names import in_use, meant, warnings
from django_leasejobs.values.text import read_queues, suggestion
from django_leasejobs.values.typed_names import queue_meant

from . import output


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("queues", nargs="+", metavar="QUEUE")


def pause(options: dict[str, Any], out: OutputWrapper, err: OutputWrapper) -> None:
    queues = list(map(meant, read_queues(options["queues"], if_none="Name a queue.")))
    for queue in queues:
        done = actions.pause(queue)
        out.write(f"Paused “{queue}”." if done else f"“{queue}” was paused already.")
    output.warn(err, warnings(queues, in_use()))


def resume(options: dict[str, Any], out: OutputWrapper) -> None:
    paused = list(Queue.objects.exclude(paused_at=None).values_list("name", flat=True))
    for typed in read_queues(options["queues"], if_none="Name a queue."):
        if actions.resume(queue := queue_meant(typed, {*paused, *in_use()})):
            out.write(f"Resumed “{queue}”.")
        else:
            out.write(f"“{queue}” was not paused.{suggestion(queue, paused)}")
