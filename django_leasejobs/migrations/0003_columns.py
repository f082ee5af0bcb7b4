"""New columns in release 1's tables. Each may be NULL, so no table is rewritten."""

from django.db import migrations, models

from django_leasejobs.db.add_column import AddColumn
from django_leasejobs.models.fields import BytewiseTextField, InstantField, PayloadField


class Migration(migrations.Migration):
    atomic = False

    dependencies = [
        ("django_leasejobs", "0002_tables"),
    ]

    operations = [
        AddColumn("batch", "gathered", models.BooleanField(null=True)),
        AddColumn("batch", "watched_job_id", models.BigIntegerField(null=True)),
        AddColumn("deadletter", "on_dead_job_id", models.BigIntegerField(null=True)),
        AddColumn("failure", "log", models.TextField(null=True, verbose_name="log")),
        AddColumn("job", "behind", models.BooleanField(null=True)),
        AddColumn(
            "job",
            "cancel_reason",
            models.TextField(null=True, verbose_name="reason for the rollback"),
        ),
        AddColumn("job", "debounce_count", models.BigIntegerField(null=True)),
        AddColumn("job", "expires_at", InstantField(null=True, verbose_name="expires at")),
        AddColumn("job", "has_waiter", models.BooleanField(null=True)),
        AddColumn("job", "last_run_token", models.BigIntegerField(null=True)),
        AddColumn("job", "line", models.TextField(null=True, verbose_name="line")),
        AddColumn("job", "line_limit_key", models.TextField(null=True)),
        AddColumn("job", "log", models.TextField(null=True, verbose_name="log")),
        AddColumn("job", "on_dead", PayloadField(null=True)),
        AddColumn("job", "reported_token", models.BigIntegerField(null=True)),
        AddColumn("job", "scope", models.TextField(null=True, verbose_name="scope")),
        AddColumn("job", "task_id", models.TextField(null=True, verbose_name="task id")),
        AddColumn("job", "turn_key", models.TextField(null=True)),
        AddColumn("job", "turn_subkey", BytewiseTextField(null=True)),
        AddColumn("job", "unstarted_token", models.BigIntegerField(null=True)),
        AddColumn("job", "watched", models.BooleanField(null=True)),
        AddColumn("job", "workflow", models.TextField(null=True)),
        AddColumn("schedule", "meta", PayloadField(editable=False, null=True)),
        AddColumn(
            "worker", "async_slots", models.IntegerField(null=True, verbose_name="async slots")
        ),
        AddColumn("worker", "stopping_at", InstantField(null=True, verbose_name="stopping since")),
    ]
