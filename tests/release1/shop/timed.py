"""The handlers that the benchmark of releases drains, and the table that one of them writes."""

from django.core.management import call_command
from django.db import connection, models

from django_leasejobs import current_job, job


class Row(models.Model):  # noqa: DJ008
    job_id = models.BigIntegerField()

    class Meta:
        app_label = "shop"


@job
def noop(): ...


@job
def write():
    Row.objects.create(job_id=current_job().id)


@job(max_running=1)
def line(): ...


def create_tables():
    call_command("migrate", verbosity=0)
    with connection.schema_editor() as editor:
        editor.create_model(Row)


def enqueue(handler, count):
    globals()[handler].enqueue_many({} for _ in range(count))
