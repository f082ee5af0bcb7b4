"""Workflows: steps, events and waits, the state `waiting`, and watches on the ends of jobs."""

import django.db.models.deletion
from django.db import migrations, models

import django_leasejobs.models.fields
from django_leasejobs.db.add_column import AddColumn
from django_leasejobs.db.add_index import AddIndexConcurrently


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("django_leasejobs", "0007_results")]

    operations = [
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("name", models.TextField(verbose_name="name")),
                (
                    "data",
                    django_leasejobs.models.fields.PayloadField(null=True, verbose_name="data"),
                ),
                ("sent_at", django_leasejobs.models.fields.InstantField(verbose_name="sent at")),
                (
                    "expires_at",
                    django_leasejobs.models.fields.InstantField(
                        null=True, verbose_name="expires at"
                    ),
                ),
                ("delivered", models.BooleanField(db_default=False)),
            ],
            options={
                "verbose_name": "event",
                "verbose_name_plural": "events",
                "db_table": "leasejobs_event",
                "permissions": (("send_event", "Can send event"),),
                "abstract": False,
                "default_permissions": ("view",),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="SharedChild",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("batch_id", models.BigIntegerField()),
                ("place", models.BigIntegerField()),
                ("child_id", models.BigIntegerField()),
            ],
            options={
                "db_table": "leasejobs_sharedchild",
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Step",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("position", models.IntegerField(verbose_name="position")),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("step", "step"),
                            ("sleep", "sleep"),
                            ("event", "wait for an event"),
                            ("gather", "gather"),
                            ("undo", "undo"),
                            ("start_over", "start over"),
                        ],
                        verbose_name="kind",
                    ),
                ),
                ("name", models.TextField(verbose_name="name")),
                ("key", models.TextField(verbose_name="key")),
                ("number", models.IntegerField(verbose_name="number")),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("waiting", "waiting"),
                            ("retrying", "retrying"),
                            ("done", "done"),
                            ("failed", "failed"),
                            ("timed_out", "timed out"),
                            ("rewound", "rewound"),
                        ],
                        verbose_name="state",
                    ),
                ),
                (
                    "args",
                    django_leasejobs.models.fields.PayloadField(
                        null=True, verbose_name="positional arguments"
                    ),
                ),
                (
                    "kwargs",
                    django_leasejobs.models.fields.PayloadField(
                        null=True, verbose_name="keyword arguments"
                    ),
                ),
                (
                    "result",
                    django_leasejobs.models.fields.PayloadField(null=True, verbose_name="result"),
                ),
                ("attempts", models.IntegerField(verbose_name="attempts")),
                ("failures", models.IntegerField(verbose_name="failures")),
                ("exception", models.TextField(null=True, verbose_name="exception")),
                ("error", models.TextField(null=True, verbose_name="error")),
                ("frame", models.TextField(null=True, verbose_name="raised in")),
                ("traceback", models.TextField(null=True, verbose_name="traceback")),
                ("handled", models.BooleanField(null=True)),
                ("undo_module", models.TextField(null=True)),
                (
                    "started_at",
                    django_leasejobs.models.fields.InstantField(verbose_name="started at"),
                ),
                (
                    "finished_at",
                    django_leasejobs.models.fields.InstantField(
                        null=True, verbose_name="finished at"
                    ),
                ),
                (
                    "until",
                    django_leasejobs.models.fields.InstantField(null=True, verbose_name="until"),
                ),
            ],
            options={
                "verbose_name": "step",
                "verbose_name_plural": "steps",
                "db_table": "leasejobs_step",
                "permissions": (
                    ("end_sleep", "Can end the sleep of a workflow"),
                    ("replay_step", "Can replay a workflow from an earlier step"),
                ),
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Wait",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("event", models.TextField(null=True, verbose_name="event")),
                ("arrived", models.BooleanField(db_default=False)),
                ("batch_id", models.BigIntegerField(null=True)),
                ("watched_job_id", models.BigIntegerField(null=True)),
                (
                    "due_at",
                    django_leasejobs.models.fields.InstantField(null=True, verbose_name="due at"),
                ),
            ],
            options={
                "db_table": "leasejobs_wait",
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        AddColumn(
            model_name="batch",
            name="gathered",
            field=models.BooleanField(null=True),
        ),
        AddColumn(
            model_name="batch",
            name="watched_job_id",
            field=models.BigIntegerField(null=True),
        ),
        AddColumn(
            model_name="job",
            name="cancel_reason",
            field=models.TextField(null=True, verbose_name="reason for the rollback"),
        ),
        AddColumn(
            model_name="job",
            name="watched",
            field=models.BooleanField(null=True),
        ),
        AddColumn(
            model_name="job",
            name="workflow",
            field=models.TextField(null=True),
        ),
        migrations.AlterField(
            model_name="job",
            name="state",
            field=models.TextField(
                choices=[
                    ("scheduled", "scheduled"),
                    ("blocked", "blocked"),
                    ("ready", "ready"),
                    ("leased", "leased"),
                    ("waiting", "waiting"),
                    ("done", "done"),
                    ("dead", "dead"),
                    ("cancelled", "cancelled"),
                ],
                verbose_name="state",
            ),
        ),
        AddIndexConcurrently(
            model_name="batch",
            index=models.Index(
                models.F("id"),
                condition=models.Q(
                    ("closed_at__isnull", True),
                    models.Q(
                        ("watched_job_id__isnull", True),
                        ("awaited_job_id__isnull", True),
                        ("watched_job_id__lt", models.F("awaited_job_id")),
                        ("watched_job_id__gt", models.F("awaited_job_id")),
                        _connector="OR",
                    ),
                ),
                name="leasejobs_batch_unwatched",
            ),
        ),
        AddIndexConcurrently(
            model_name="batch",
            index=models.Index(
                models.F("watched_job_id"),
                condition=models.Q(("watched_job_id__isnull", False)),
                name="leasejobs_batch_watched",
            ),
        ),
        AddIndexConcurrently(
            model_name="job",
            index=models.Index(
                models.F("queue"),
                condition=models.Q(("state", "waiting")),
                name="leasejobs_job_suspended",
            ),
        ),
        AddIndexConcurrently(
            model_name="job",
            index=models.Index(
                models.F("id"),
                condition=models.Q(("finished_at__isnull", False), ("watched__isnull", False)),
                name="leasejobs_job_watched",
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                models.F("sent_at"),
                condition=models.Q(("delivered", False)),
                name="leasejobs_event_new",
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                models.F("expires_at"),
                condition=models.Q(("expires_at__isnull", False)),
                name="leasejobs_event_expiry",
            ),
        ),
        migrations.AddConstraint(
            model_name="event",
            constraint=models.UniqueConstraint(fields=("name",), name="leasejobs_event_name"),
        ),
        migrations.AddField(
            model_name="sharedchild",
            name="job",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="django_leasejobs.job",
            ),
        ),
        migrations.AddField(
            model_name="step",
            name="batch",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="django_leasejobs.batch",
                verbose_name="batch",
            ),
        ),
        migrations.AddField(
            model_name="step",
            name="job",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="steps",
                to="django_leasejobs.job",
            ),
        ),
        migrations.AddField(
            model_name="wait",
            name="job",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="waits",
                to="django_leasejobs.job",
            ),
        ),
        migrations.AddField(
            model_name="wait",
            name="step",
            field=models.OneToOneField(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="django_leasejobs.step",
            ),
        ),
        migrations.AddIndex(
            model_name="sharedchild",
            index=models.Index(
                models.F("job"),
                models.F("batch_id"),
                models.F("place"),
                name="leasejobs_shared_place",
            ),
        ),
        migrations.AddIndex(
            model_name="sharedchild",
            index=models.Index(models.F("child_id"), name="leasejobs_shared_child"),
        ),
        migrations.AddConstraint(
            model_name="step",
            constraint=models.UniqueConstraint(
                fields=("job", "kind", "name", "key", "number"), name="leasejobs_step_once"
            ),
        ),
        migrations.AddIndex(
            model_name="wait",
            index=models.Index(models.F("job"), name="leasejobs_wait_job"),
        ),
        migrations.AddIndex(
            model_name="wait",
            index=models.Index(
                models.F("event"),
                models.F("arrived"),
                condition=models.Q(("event__isnull", False)),
                name="leasejobs_wait_event",
            ),
        ),
        migrations.AddIndex(
            model_name="wait",
            index=models.Index(
                models.F("watched_job_id"),
                condition=models.Q(("watched_job_id__isnull", False)),
                name="leasejobs_wait_watched",
            ),
        ),
        migrations.AddIndex(
            model_name="wait",
            index=models.Index(
                models.F("due_at"),
                condition=models.Q(("due_at__isnull", False)),
                name="leasejobs_wait_due",
            ),
        ),
    ]
