"""A job can expire, be debounced, and name a handler to enqueue when it dies."""

from django.db import migrations, models

from django_leasejobs.db.add_column import AddColumn
from django_leasejobs.db.add_index import AddIndexConcurrently
from django_leasejobs.models.fields import InstantField, PayloadField


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("django_leasejobs", "0004_lines")]
    operations = [
        AddColumn("job", "expires_at", InstantField(null=True, verbose_name="expires at")),
        AddColumn("job", "debounce_count", models.BigIntegerField(null=True)),
        AddColumn("job", "on_dead", PayloadField(null=True)),
        AddColumn("deadletter", "on_dead_job_id", models.BigIntegerField(null=True)),
        AddIndexConcurrently(
            "job",
            models.Index(
                models.F("expires_at"),
                condition=models.Q(("expires_at__isnull", False), ("finished_at__isnull", True)),
                name="leasejobs_job_expiry",
            ),
        ),
        AddIndexConcurrently(
            "job",
            models.Index(
                models.F("key"),
                condition=models.Q(
                    ("debounce_count__isnull", False), ("finished_at__isnull", True)
                ),
                name="leasejobs_job_debounced",
            ),
        ),
    ]
