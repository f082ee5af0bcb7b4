"""The Celery project for workers, with receivers and bootsteps that say when they run."""

import logging

from celery import bootsteps, signals
from celery.utils.log import get_task_logger

from tests.support.events import emit

from .celery_app import app

SIGNALS = """celeryd_init worker_init after_setup_logger celeryd_after_setup worker_process_init
    worker_ready worker_shutting_down worker_process_shutdown worker_shutdown""".split()  # noqa: SIM905


def tell(signal, **details):
    emit("lifecycle", step=signal.name)


for name in SIGNALS:
    getattr(signals, name).connect(tell)


class Told(bootsteps.StartStopStep):
    def start(self, worker):
        emit("lifecycle", step=f"start {type(self).__name__}")

    def stop(self, worker):
        emit("lifecycle", step=f"stop {type(self).__name__}")


class Exporter(Told):
    requires = ("celery.worker.components:Timer",)

    def start(self, worker):
        super().start(worker)
        worker.timer.call_repeatedly(0.05, emit, ("tick",))


class Announcer(Told):
    requires = (Exporter,)


class Broken(Told):
    def start(self, worker):
        raise OSError("The port is taken.")


app.steps["worker"] |= {Announcer, Broken}


task_logger = get_task_logger(__name__)


@app.task(name="shop.chatty", shared=False)
def chatty():
    task_logger.info("Through Celery's logger.")
    logging.getLogger("tests.plain").info("Through a plain logger.")
    emit("logged")


@app.on_after_finalize.connect
def add_periodic_tasks(sender, **details):
    sender.add_periodic_task(1, sender.signature("shop.reported", ["beat"]), name="Every second")
