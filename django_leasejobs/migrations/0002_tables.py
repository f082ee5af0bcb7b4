"""The tables for workflows and Celery, and new choices and permissions.

No table of release 1 is locked, since no foreign key to one has a constraint.
"""

from django.db import migrations, models

from django_leasejobs.models.fields import InstantField, PayloadField


class Migration(migrations.Migration):
    dependencies = [
        ("django_leasejobs", "0001_initial"),
    ]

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
                ("stored_at", InstantField()),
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
                ("changed_at", InstantField()),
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
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("name", models.TextField(verbose_name="name")),
                ("data", PayloadField(null=True, verbose_name="data")),
                ("sent_at", InstantField(verbose_name="sent at")),
                ("expires_at", InstantField(null=True, verbose_name="expires at")),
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
                ("args", PayloadField(null=True, verbose_name="positional arguments")),
                ("kwargs", PayloadField(null=True, verbose_name="keyword arguments")),
                ("result", PayloadField(null=True, verbose_name="result")),
                ("attempts", models.IntegerField(verbose_name="attempts")),
                ("failures", models.IntegerField(verbose_name="failures")),
                ("exception", models.TextField(null=True, verbose_name="exception")),
                ("error", models.TextField(null=True, verbose_name="error")),
                ("frame", models.TextField(null=True, verbose_name="raised in")),
                ("traceback", models.TextField(null=True, verbose_name="traceback")),
                ("handled", models.BooleanField(null=True)),
                ("undo_module", models.TextField(null=True)),
                ("started_at", InstantField(verbose_name="started at")),
                ("finished_at", InstantField(null=True, verbose_name="finished at")),
                ("until", InstantField(null=True, verbose_name="until")),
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
                ("due_at", InstantField(null=True, verbose_name="due at")),
            ],
            options={
                "db_table": "leasejobs_wait",
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.AlterModelOptions(
            name="job",
            options={
                "base_manager_name": "objects",
                "default_permissions": ("view",),
                "permissions": (
                    ("cancel_job", "Can cancel job"),
                    ("run_job", "Can run job now"),
                    ("enqueue_job", "Can enqueue job"),
                ),
                "verbose_name": "job",
                "verbose_name_plural": "jobs",
            },
        ),
        migrations.AlterField(
            model_name="failure",
            name="kind",
            field=models.TextField(
                choices=[
                    ("raised", "raised"),
                    ("timeout", "timed out"),
                    ("lost", "lost"),
                    ("expired", "lease expired"),
                    ("refused", "refused by the database"),
                ],
                verbose_name="kind",
            ),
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
                on_delete=models.CASCADE,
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
                on_delete=models.DO_NOTHING,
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
                on_delete=models.CASCADE,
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
                on_delete=models.CASCADE,
                related_name="waits",
                to="django_leasejobs.job",
            ),
        ),
        migrations.AddField(
            model_name="wait",
            name="step",
            field=models.OneToOneField(
                db_constraint=False,
                on_delete=models.DO_NOTHING,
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
