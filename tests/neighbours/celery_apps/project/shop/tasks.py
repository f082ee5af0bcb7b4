import structlog
from celery import shared_task
from celery_progress.backend import ProgressRecorder
from django.test import Client

logger = structlog.get_logger(__name__)


@shared_task
def add(x, y):
    return x + y


@shared_task
def total(numbers):
    return sum(numbers)


@shared_task
def fail():
    raise ValueError("out of stock")


@shared_task
def pack(order):
    logger.info("packed", order=order)
    ship.delay()


@shared_task
def ship():
    logger.info("shipped")


@shared_task(bind=True)
def export(self):
    """Return what the progress bar is told when the task is a quarter done."""
    ProgressRecorder(self).set_progress(1, 4, "rows")
    return Client().get(f"/progress/{self.request.id}/").json()["progress"]
