"""Write the declared schedules when `migrate` ends, so that they exist before a worker starts."""

from django.db import connections

from django_leasejobs import conf
from django_leasejobs.db import clock
from django_leasejobs.models import Occurrence, Schedule, Worker

from . import editor
from .sync_rows import sync


def sync_after_migrate(using: str, **kwargs: object) -> None:
    """Receive post_migrate. `flush` and a partial migration send it too, so check the tables."""
    if using == conf.alias() and _tables_are_ready(using):
        sync("")
        # A row written by a data migration has its time of writing as `next_run_at`.
        unfired = Schedule.objects.filter(next_run_at__lte=clock(), last_occurrence=None)
        editor.set_next_runs(list(unfired.values_list("pk", flat=True)), using)


def _tables_are_ready(using: str) -> bool:
    introspection = connections[using].introspection
    with connections[using].cursor() as cursor:
        tables = introspection.table_names(cursor)
        for meta in (Schedule._meta, Occurrence._meta, Worker._meta):
            if meta.db_table not in tables:
                return False
            columns = introspection.get_table_description(cursor, meta.db_table)
            if {field.column for field in meta.concrete_fields} - {c.name for c in columns}:
                return False
    return True
