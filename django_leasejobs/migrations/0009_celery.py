"""A job can be a Celery task, with tables for the states and chords that its row cannot hold."""

from django.db import migrations, models

import django_leasejobs.models.fields
from django_leasejobs.db.add_column import AddColumn
from django_leasejobs.db.add_index import AddIndexConcurrently


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("django_leasejobs", "0008_workflows")]
    operations = [
        migrations.CreateModel(
            name="CeleryState",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("task_id", models.TextField()),
                ("state", models.TextField()),
                ("payload", models.TextField()),
                ("job_id", models.BigIntegerField()),
                ("token", models.BigIntegerField()),
                ("final", models.BooleanField()),
                ("failed_job_id", models.BigIntegerField(null=True)),
                ("failed_token", models.BigIntegerField(null=True)),
                ("stored_at", django_leasejobs.models.fields.InstantField()),
            ],
            options={
                "db_table": "leasejobs_celerystate",
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Chord",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("group_id", models.TextField()),
                ("size", models.IntegerField(null=True)),
                ("added", models.IntegerField(db_default=0)),
                ("succeeded", models.IntegerField(db_default=0)),
                ("failed", models.IntegerField(db_default=0)),
                ("shape", models.TextField(null=True)),
                ("errbacks_called", models.BooleanField(db_default=False)),
                ("fired", models.BooleanField(db_default=False)),
                ("changed_at", django_leasejobs.models.fields.InstantField()),
            ],
            options={
                "db_table": "leasejobs_chord",
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="ChordPart",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("group_id", models.TextField()),
                ("task_id", models.TextField()),
                ("position", models.IntegerField(null=True)),
                ("payload", models.TextField()),
                ("failed_job_id", models.BigIntegerField(null=True)),
                ("failed_token", models.BigIntegerField(null=True)),
            ],
            options={
                "db_table": "leasejobs_chordpart",
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        AddColumn(
            model_name="job",
            name="last_run_token",
            field=models.BigIntegerField(null=True),
        ),
        AddColumn(
            model_name="job",
            name="reported_token",
            field=models.BigIntegerField(null=True),
        ),
        AddColumn(
            model_name="job",
            name="task_id",
            field=models.TextField(null=True, verbose_name="task id"),
        ),
        AddIndexConcurrently(
            model_name="job",
            index=models.Index(
                models.F("task_id"),
                models.F("id"),
                condition=models.Q(("task_id__isnull", False)),
                name="leasejobs_job_task",
            ),
        ),
        AddIndexConcurrently(
            model_name="job",
            index=models.Index(
                models.F("finished_at"),
                condition=models.Q(
                    ("state__in", ["dead", "cancelled"]),
                    ("task_id__isnull", False),
                    models.Q(
                        ("reported_token__isnull", True),
                        ("reported_token__lt", models.F("token")),
                        _connector="OR",
                    ),
                ),
                name="leasejobs_job_unreported",
            ),
        ),
        migrations.AddIndex(
            model_name="celerystate",
            index=models.Index(models.F("stored_at"), name="leasejobs_celerystate_stored"),
        ),
        migrations.AddConstraint(
            model_name="celerystate",
            constraint=models.UniqueConstraint(
                fields=("task_id",), name="leasejobs_celerystate_task"
            ),
        ),
        migrations.AddIndex(
            model_name="chord",
            index=models.Index(models.F("changed_at"), name="leasejobs_chord_changed"),
        ),
        migrations.AddConstraint(
            model_name="chord",
            constraint=models.UniqueConstraint(fields=("group_id",), name="leasejobs_chord_group"),
        ),
        migrations.AddConstraint(
            model_name="chordpart",
            constraint=models.UniqueConstraint(
                fields=("group_id", "task_id"), name="leasejobs_chordpart_once"
            ),
        ),
    ]
