import django.db.models.deletion
import django.db.models.expressions
import django.db.models.functions.comparison
import django.utils.timezone
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

import django_leasejobs.models.fields
import django_leasejobs.models.schedule_fields


def tune_for_churn(apps: object, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Vacuum after a fixed number of dead rows. By default, the more jobs are kept, the later."""
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.execute("""
            ALTER TABLE leasejobs_job SET (
                autovacuum_vacuum_scale_factor = 0.01,
                autovacuum_vacuum_threshold = 10000,
                autovacuum_analyze_scale_factor = 0.02,
                autovacuum_vacuum_cost_limit = 1000,
                vacuum_index_cleanup = on,
                vacuum_truncate = off)""")
        # A job has three versions in quick succession. With room for them, no page need split.
        schema_editor.execute("ALTER INDEX leasejobs_job_pkey SET (fillfactor = 30)")


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Batch",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("key", models.TextField(null=True, verbose_name="key")),
                ("name", models.TextField(db_default="", verbose_name="handler")),
                ("total", models.BigIntegerField(db_default=0, verbose_name="members")),
                ("duplicates", models.BigIntegerField(db_default=0, verbose_name="duplicates")),
                ("first_member_id", models.BigIntegerField(null=True)),
                ("last_member_id", models.BigIntegerField(null=True)),
                ("pruned_cancelled", models.BigIntegerField(db_default=0)),
                ("pruned_dead", models.BigIntegerField(db_default=0)),
                ("on_finish", django_leasejobs.models.fields.PayloadField(null=True)),
                ("on_success", django_leasejobs.models.fields.PayloadField(null=True)),
                ("on_finish_job_id", models.BigIntegerField(null=True)),
                ("on_success_job_id", models.BigIntegerField(null=True)),
                ("parent_job_id", models.BigIntegerField(null=True)),
                ("awaited_job_id", models.BigIntegerField(null=True)),
                (
                    "created_at",
                    django_leasejobs.models.fields.InstantField(verbose_name="created at"),
                ),
                (
                    "finished_at",
                    django_leasejobs.models.fields.InstantField(
                        null=True, verbose_name="finished at"
                    ),
                ),
                (
                    "succeeded_at",
                    django_leasejobs.models.fields.InstantField(
                        null=True, verbose_name="succeeded at"
                    ),
                ),
                (
                    "cancelled_at",
                    django_leasejobs.models.fields.InstantField(
                        null=True, verbose_name="cancelled at"
                    ),
                ),
                (
                    "closed_at",
                    django_leasejobs.models.fields.InstantField(
                        null=True, verbose_name="closed at"
                    ),
                ),
            ],
            options={
                "verbose_name": "batch",
                "verbose_name_plural": "batches",
                "db_table": "leasejobs_batch",
                "permissions": (("cancel_batch", "Can cancel batch"),),
                "abstract": False,
                "default_permissions": ("view",),
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(
                        models.F("id"),
                        condition=models.Q(("closed_at__isnull", True)),
                        name="leasejobs_batch_open",
                    ),
                    models.Index(
                        models.F("closed_at"),
                        condition=models.Q(("closed_at__isnull", False)),
                        name="leasejobs_batch_closed",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("key__isnull", False)),
                        fields=("key",),
                        name="leasejobs_batch_key",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("name", models.TextField(verbose_name="handler")),
                ("queue", models.TextField(verbose_name="queue")),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("scheduled", "scheduled"),
                            ("blocked", "blocked"),
                            ("ready", "ready"),
                            ("leased", "leased"),
                            ("done", "done"),
                            ("dead", "dead"),
                            ("cancelled", "cancelled"),
                        ],
                        verbose_name="state",
                    ),
                ),
                ("priority", models.SmallIntegerField(db_default=0, verbose_name="priority")),
                (
                    "args",
                    django_leasejobs.models.fields.PayloadField(
                        default=list, verbose_name="positional arguments"
                    ),
                ),
                (
                    "kwargs",
                    django_leasejobs.models.fields.PayloadField(
                        default=dict, verbose_name="keyword arguments"
                    ),
                ),
                ("meta", django_leasejobs.models.fields.PayloadField(null=True)),
                (
                    "enqueued_at",
                    django_leasejobs.models.fields.InstantField(verbose_name="enqueued at"),
                ),
                ("run_at", django_leasejobs.models.fields.InstantField(verbose_name="run at")),
                (
                    "due_at",
                    django_leasejobs.models.fields.InstantField(null=True, verbose_name="due at"),
                ),
                (
                    "started_at",
                    django_leasejobs.models.fields.InstantField(
                        null=True, verbose_name="last started at"
                    ),
                ),
                (
                    "finished_at",
                    django_leasejobs.models.fields.InstantField(
                        null=True, verbose_name="finished at"
                    ),
                ),
                ("attempts", models.BigIntegerField(db_default=0, verbose_name="attempts")),
                ("failures", models.IntegerField(db_default=0, verbose_name="failures")),
                ("losses", models.IntegerField(db_default=0, verbose_name="losses")),
                ("apart", models.BooleanField(db_default=False, verbose_name="runs apart")),
                ("token", models.BigIntegerField(db_default=0, verbose_name="token")),
                ("leased_by", models.TextField(db_default="", verbose_name="leased by")),
                (
                    "leased_until",
                    django_leasejobs.models.fields.InstantField(
                        null=True, verbose_name="leased until"
                    ),
                ),
                (
                    "cancel_requested",
                    models.BooleanField(db_default=False, verbose_name="cancel requested"),
                ),
                ("declined", models.TextField(null=True)),
                ("key", models.TextField(null=True, verbose_name="key")),
                ("key_held", models.BooleanField(db_default=False, verbose_name="holds its key")),
                ("key_until", models.TextField(null=True)),
                ("key_seconds", models.FloatField(null=True)),
                (
                    "key_expires_at",
                    django_leasejobs.models.fields.InstantField(
                        null=True, verbose_name="key expires at"
                    ),
                ),
                ("limit_key", models.TextField(null=True, verbose_name="limit")),
                ("progress_done", models.BigIntegerField(null=True)),
                ("progress_total", models.BigIntegerField(null=True)),
                (
                    "checkpoint",
                    django_leasejobs.models.fields.PayloadField(
                        null=True, verbose_name="checkpoint"
                    ),
                ),
                (
                    "result",
                    django_leasejobs.models.fields.PayloadField(null=True, verbose_name="result"),
                ),
                (
                    "batch",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="members",
                        to="django_leasejobs.batch",
                        verbose_name="batch",
                    ),
                ),
            ],
            options={
                "verbose_name": "job",
                "verbose_name_plural": "jobs",
                "db_table": "leasejobs_job",
                "permissions": (("cancel_job", "Can cancel job"), ("run_job", "Can run job now")),
                "abstract": False,
                "default_permissions": ("view",),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Failure",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("token", models.BigIntegerField()),
                ("attempt", models.BigIntegerField(verbose_name="attempt")),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("raised", "raised"),
                            ("timeout", "timed out"),
                            ("lost", "lost"),
                            ("expired", "lease expired"),
                        ],
                        verbose_name="kind",
                    ),
                ),
                ("counted", models.BooleanField(verbose_name="counted")),
                ("worker", models.TextField(verbose_name="worker")),
                (
                    "started_at",
                    django_leasejobs.models.fields.InstantField(
                        null=True, verbose_name="started at"
                    ),
                ),
                (
                    "failed_at",
                    django_leasejobs.models.fields.InstantField(verbose_name="failed at"),
                ),
                ("exception", models.TextField(verbose_name="exception")),
                ("error", models.TextField(verbose_name="error")),
                ("traceback", models.TextField(verbose_name="traceback")),
                (
                    "job",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="history",
                        to="django_leasejobs.job",
                    ),
                ),
            ],
            options={
                "verbose_name": "failed attempt",
                "verbose_name_plural": "failed attempts",
                "db_table": "leasejobs_failure",
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="DeadLetter",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("token", models.BigIntegerField()),
                ("name", models.TextField(verbose_name="handler")),
                ("queue", models.TextField(verbose_name="queue")),
                ("error", models.TextField(verbose_name="error")),
                ("exception", models.TextField(verbose_name="exception")),
                ("frame", models.TextField(verbose_name="raised in")),
                ("cause", models.TextField(verbose_name="cause")),
                ("died_at", django_leasejobs.models.fields.InstantField(verbose_name="died at")),
                (
                    "closed_at",
                    django_leasejobs.models.fields.InstantField(
                        null=True, verbose_name="closed at"
                    ),
                ),
                (
                    "resolution",
                    models.TextField(
                        choices=[("replayed", "replayed"), ("discarded", "discarded")],
                        db_default="",
                        verbose_name="resolution",
                    ),
                ),
                (
                    "old_args",
                    django_leasejobs.models.fields.PayloadField(
                        null=True, verbose_name="former positional arguments"
                    ),
                ),
                (
                    "old_kwargs",
                    django_leasejobs.models.fields.PayloadField(
                        null=True, verbose_name="former keyword arguments"
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="dead_letters",
                        to="django_leasejobs.job",
                        verbose_name="job",
                    ),
                ),
            ],
            options={
                "verbose_name": "dead letter",
                "verbose_name_plural": "dead letters",
                "db_table": "leasejobs_deadletter",
                "permissions": (
                    ("replay_deadletter", "Can replay dead letter"),
                    ("edit_deadletter", "Can edit the arguments of a dead letter"),
                    ("discard_deadletter", "Can discard dead letter"),
                ),
                "abstract": False,
                "default_permissions": ("view",),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Once",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("key", models.TextField()),
                ("created_at", django_leasejobs.models.fields.InstantField()),
                ("expires_at", django_leasejobs.models.fields.InstantField(null=True)),
            ],
            options={
                "db_table": "leasejobs_once",
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(
                        models.F("expires_at"),
                        condition=models.Q(("expires_at__isnull", False)),
                        name="leasejobs_once_expiry",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("key",), name="leasejobs_once_key")
                ],
            },
        ),
        migrations.CreateModel(
            name="Queue",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("name", models.TextField(verbose_name="name")),
                (
                    "paused_at",
                    django_leasejobs.models.fields.InstantField(
                        null=True, verbose_name="paused at"
                    ),
                ),
                (
                    "resumed_at",
                    django_leasejobs.models.fields.InstantField(
                        null=True, verbose_name="resumed at"
                    ),
                ),
            ],
            options={
                "verbose_name": "queue",
                "verbose_name_plural": "queues",
                "db_table": "leasejobs_queue",
                "permissions": (
                    ("pause_queue", "Can pause queue"),
                    ("resume_queue", "Can resume queue"),
                ),
                "abstract": False,
                "default_permissions": ("view",),
                "base_manager_name": "objects",
                "constraints": [
                    models.UniqueConstraint(fields=("name",), name="leasejobs_queue_name")
                ],
            },
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=255, unique=True, verbose_name="name")),
                ("handler", models.CharField(max_length=255, verbose_name="handler")),
                (
                    "args",
                    django_leasejobs.models.schedule_fields.ArgumentsField(
                        blank=True, default=list, verbose_name="positional arguments"
                    ),
                ),
                (
                    "kwargs",
                    django_leasejobs.models.schedule_fields.ArgumentsField(
                        blank=True, default=dict, verbose_name="keyword arguments"
                    ),
                ),
                (
                    "queue",
                    models.CharField(blank=True, default="", max_length=255, verbose_name="queue"),
                ),
                (
                    "priority",
                    models.SmallIntegerField(blank=True, null=True, verbose_name="priority"),
                ),
                (
                    "cron",
                    models.CharField(
                        blank=True, default="", max_length=500, verbose_name="cron expression"
                    ),
                ),
                (
                    "every",
                    django_leasejobs.models.schedule_fields.SecondsField(
                        blank=True, null=True, verbose_name="every (seconds)"
                    ),
                ),
                (
                    "timezone",
                    models.CharField(
                        blank=True, default="", max_length=100, verbose_name="time zone"
                    ),
                ),
                (
                    "catch_up",
                    models.CharField(
                        choices=[
                            ("latest", "the latest missed occurrence"),
                            ("all", "all missed occurrences"),
                            ("none", "no missed occurrence"),
                        ],
                        default="latest",
                        max_length=10,
                        verbose_name="catch up",
                    ),
                ),
                (
                    "overlap",
                    models.CharField(
                        choices=[("allow", "allow"), ("skip", "skip while a job is unfinished")],
                        default="allow",
                        max_length=10,
                        verbose_name="overlap",
                    ),
                ),
                (
                    "late_after",
                    django_leasejobs.models.schedule_fields.SecondsField(
                        blank=True, default=300.0, verbose_name="late after (seconds)"
                    ),
                ),
                (
                    "declared",
                    models.BooleanField(
                        default=False, editable=False, verbose_name="declared in code"
                    ),
                ),
                (
                    "declaration",
                    django_leasejobs.models.fields.PayloadField(editable=False, null=True),
                ),
                (
                    "paused_at",
                    django_leasejobs.models.fields.InstantField(
                        editable=False, null=True, verbose_name="paused at"
                    ),
                ),
                (
                    "retired_at",
                    django_leasejobs.models.fields.InstantField(
                        editable=False, null=True, verbose_name="retired at"
                    ),
                ),
                (
                    "next_run_at",
                    django_leasejobs.models.fields.InstantField(
                        default=django.utils.timezone.now,
                        editable=False,
                        null=True,
                        verbose_name="next run at",
                    ),
                ),
                (
                    "stopped_from",
                    django_leasejobs.models.fields.InstantField(editable=False, null=True),
                ),
                ("error", models.TextField(default="", editable=False, verbose_name="error")),
                (
                    "retry_at",
                    django_leasejobs.models.fields.InstantField(
                        editable=False, null=True, verbose_name="next try at"
                    ),
                ),
                (
                    "last_occurrence",
                    django_leasejobs.models.fields.InstantField(
                        editable=False, null=True, verbose_name="latest occurrence"
                    ),
                ),
                (
                    "last_job",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="django_leasejobs.job",
                        verbose_name="latest job",
                    ),
                ),
            ],
            options={
                "verbose_name": "schedule",
                "verbose_name_plural": "schedules",
                "db_table": "leasejobs_schedule",
                "permissions": (
                    ("pause_schedule", "Can pause schedule"),
                    ("resume_schedule", "Can resume schedule"),
                    ("run_schedule", "Can run schedule now"),
                    ("backfill_schedule", "Can backfill schedule"),
                ),
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Occurrence",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                (
                    "outcome",
                    models.TextField(
                        choices=[
                            ("fired", "fired"),
                            ("backfilled", "backfilled"),
                            ("manual", "run by hand"),
                            ("missed", "skipped: not fired in time"),
                            ("overlap", "skipped: an earlier job was unfinished"),
                            ("paused", "skipped: paused"),
                            ("retired", "skipped: retired"),
                            ("changed", "skipped: the times were changed"),
                            ("forgotten", "no longer on record"),
                        ],
                        verbose_name="outcome",
                    ),
                ),
                (
                    "first_at",
                    django_leasejobs.models.fields.InstantField(verbose_name="first occurrence"),
                ),
                (
                    "last_at",
                    django_leasejobs.models.fields.InstantField(verbose_name="last occurrence"),
                ),
                ("count", models.BigIntegerField(null=True, verbose_name="occurrences")),
                ("cron", models.TextField(verbose_name="cron expression")),
                ("every", models.FloatField(null=True, verbose_name="every (seconds)")),
                ("timezone", models.TextField(verbose_name="time zone")),
                (
                    "job",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="django_leasejobs.job",
                        verbose_name="latest job",
                    ),
                ),
                (
                    "schedule",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="history",
                        to="django_leasejobs.schedule",
                    ),
                ),
            ],
            options={
                "verbose_name": "occurrence",
                "verbose_name_plural": "occurrences",
                "db_table": "leasejobs_occurrence",
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Start",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("limit_key", models.TextField()),
                ("job_id", models.BigIntegerField()),
                ("token", models.BigIntegerField()),
                ("started_at", django_leasejobs.models.fields.InstantField()),
                ("counts_until", django_leasejobs.models.fields.InstantField()),
            ],
            options={
                "db_table": "leasejobs_start",
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(
                        models.F("limit_key"), models.F("started_at"), name="leasejobs_start_limit"
                    ),
                    models.Index(models.F("counts_until"), name="leasejobs_start_expiry"),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("job_id", "token"), name="leasejobs_start_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Total",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                (
                    "span",
                    models.TextField(
                        choices=[("minute", "Minute"), ("hour", "Hour"), ("ever", "Ever")]
                    ),
                ),
                ("start", django_leasejobs.models.fields.InstantField()),
                ("queue", models.TextField()),
                ("name", models.TextField()),
                ("measure", models.TextField()),
                ("value", models.FloatField()),
            ],
            options={
                "db_table": "leasejobs_total",
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("span", "start", "queue", "name", "measure"),
                        name="leasejobs_total_once",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Trial",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("trying", "trying"),
                            ("releasing", "releasing"),
                            ("passed", "passed"),
                            ("failed", "failed"),
                        ],
                        verbose_name="state",
                    ),
                ),
                ("name", models.TextField(db_default="", verbose_name="handler")),
                ("cause", models.TextField(db_default="", verbose_name="cause")),
                ("total", models.BigIntegerField(db_default=0, verbose_name="dead letters")),
                (
                    "sample_job_ids",
                    django_leasejobs.models.fields.PayloadField(
                        default=list, verbose_name="sample"
                    ),
                ),
                ("released", models.BigIntegerField(db_default=0, verbose_name="released")),
                ("failed_job_id", models.BigIntegerField(null=True)),
                ("error", models.TextField(db_default="", verbose_name="error")),
                (
                    "created_at",
                    django_leasejobs.models.fields.InstantField(verbose_name="created at"),
                ),
                (
                    "closed_at",
                    django_leasejobs.models.fields.InstantField(
                        null=True, verbose_name="closed at"
                    ),
                ),
            ],
            options={
                "verbose_name": "trial replay",
                "verbose_name_plural": "trial replays",
                "db_table": "leasejobs_trial",
                "abstract": False,
                "default_permissions": ("view",),
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(
                        models.F("id"),
                        condition=models.Q(("closed_at__isnull", True)),
                        name="leasejobs_trial_open",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="TrialLetter",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("letter_id", models.BigIntegerField(unique=True)),
                ("sample_job_id", models.BigIntegerField(null=True)),
                (
                    "trial",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="django_leasejobs.trial",
                    ),
                ),
            ],
            options={
                "db_table": "leasejobs_trialletter",
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="WatchedJob",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("occurrence", django_leasejobs.models.fields.InstantField()),
                (
                    "job",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="django_leasejobs.job",
                    ),
                ),
                (
                    "schedule",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="django_leasejobs.schedule",
                    ),
                ),
            ],
            options={
                "db_table": "leasejobs_watchedjob",
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("name", models.TextField(verbose_name="name")),
                ("host", models.TextField(verbose_name="host")),
                ("pid", models.BigIntegerField(verbose_name="process id")),
                ("version", models.TextField(verbose_name="version")),
                (
                    "queues",
                    django_leasejobs.models.fields.PayloadField(null=True, verbose_name="queues"),
                ),
                (
                    "handlers",
                    django_leasejobs.models.fields.PayloadField(
                        default=list, verbose_name="handlers"
                    ),
                ),
                (
                    "schedules",
                    django_leasejobs.models.fields.PayloadField(
                        default=list, verbose_name="schedules"
                    ),
                ),
                ("threads", models.IntegerField(verbose_name="threads")),
                ("grace", models.FloatField(verbose_name="grace")),
                (
                    "started_at",
                    django_leasejobs.models.fields.InstantField(verbose_name="started at"),
                ),
                (
                    "heartbeat_at",
                    django_leasejobs.models.fields.InstantField(verbose_name="last heartbeat"),
                ),
                (
                    "expires_at",
                    django_leasejobs.models.fields.InstantField(verbose_name="live until"),
                ),
                (
                    "stopped_at",
                    django_leasejobs.models.fields.InstantField(
                        null=True, verbose_name="stopped at"
                    ),
                ),
                ("tallies", models.BigIntegerField(db_default=0)),
            ],
            options={
                "verbose_name": "worker",
                "verbose_name_plural": "workers",
                "db_table": "leasejobs_worker",
                "abstract": False,
                "default_permissions": ("view",),
                "base_manager_name": "objects",
                "constraints": [
                    models.UniqueConstraint(fields=("name",), name="leasejobs_worker_name")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                models.F("queue"),
                django.db.models.expressions.CombinedExpression(
                    models.F("priority"), "*", models.Value(-1)
                ),
                models.F("run_at"),
                models.F("id"),
                condition=models.Q(("apart", False), ("state", "ready")),
                name="leasejobs_job_ready",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                models.F("queue"),
                django.db.models.expressions.CombinedExpression(
                    models.F("priority"), "*", models.Value(-1)
                ),
                models.F("run_at"),
                models.F("id"),
                condition=models.Q(("apart", True), ("state", "ready")),
                name="leasejobs_job_apart",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                models.F("queue"),
                models.F("limit_key"),
                django.db.models.expressions.CombinedExpression(
                    models.F("priority"), "*", models.Value(-1)
                ),
                models.F("run_at"),
                models.F("id"),
                condition=models.Q(("state", "blocked")),
                name="leasejobs_job_blocked",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                models.F("run_at"),
                condition=models.Q(("state", "scheduled")),
                name="leasejobs_job_scheduled",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                models.F("limit_key"),
                condition=models.Q(("state", "leased")),
                name="leasejobs_job_leased",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                models.F("queue"),
                models.F("state"),
                models.F("due_at"),
                condition=models.Q(
                    ("due_at__isnull", False), ("state__in", ["scheduled", "blocked", "ready"])
                ),
                name="leasejobs_job_waiting",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                models.F("state"),
                models.F("finished_at"),
                condition=models.Q(("key_held", False), ("state__in", ["done", "cancelled"])),
                name="leasejobs_job_prunable",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                models.F("key_expires_at"),
                condition=models.Q(("key_expires_at__isnull", False)),
                name="leasejobs_job_key_expiry",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                models.F("batch"),
                models.F("state"),
                condition=models.Q(
                    ("batch__isnull", False), models.Q(("state", "done"), _negated=True)
                ),
                name="leasejobs_job_member",
            ),
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.UniqueConstraint(
                condition=models.Q(("key_held", True)),
                fields=("key", "name"),
                name="leasejobs_job_key",
            ),
        ),
        migrations.AddConstraint(
            model_name="failure",
            constraint=models.UniqueConstraint(
                fields=("job", "token"), name="leasejobs_failure_once"
            ),
        ),
        migrations.AddIndex(
            model_name="deadletter",
            index=models.Index(
                models.F("cause"),
                models.F("died_at"),
                models.F("queue"),
                condition=models.Q(("closed_at__isnull", True)),
                name="leasejobs_letter_open",
            ),
        ),
        migrations.AddIndex(
            model_name="deadletter",
            index=models.Index(
                models.F("died_at"), models.F("queue"), name="leasejobs_letter_died"
            ),
        ),
        migrations.AddIndex(
            model_name="deadletter",
            index=models.Index(
                models.F("closed_at"),
                condition=models.Q(("resolution", "discarded")),
                name="leasejobs_letter_discarded",
            ),
        ),
        migrations.AddConstraint(
            model_name="deadletter",
            constraint=models.UniqueConstraint(
                fields=("job", "token"), name="leasejobs_letter_once"
            ),
        ),
        migrations.AddIndex(
            model_name="schedule",
            index=models.Index(
                django.db.models.functions.comparison.Coalesce("retry_at", "next_run_at"),
                condition=models.Q(("next_run_at__isnull", False)),
                name="leasejobs_schedule_due",
            ),
        ),
        migrations.AddIndex(
            model_name="schedule",
            index=models.Index(models.F("next_run_at"), name="leasejobs_schedule_next"),
        ),
        migrations.AddIndex(
            model_name="schedule",
            index=models.Index(
                models.F("retry_at"),
                condition=models.Q(("retry_at__isnull", False)),
                name="leasejobs_schedule_broken",
            ),
        ),
        migrations.AddIndex(
            model_name="schedule",
            index=models.Index(
                models.F("id"),
                condition=models.Q(("declared", True)),
                name="leasejobs_schedule_declared",
            ),
        ),
        migrations.AddIndex(
            model_name="occurrence",
            index=models.Index(
                models.F("schedule"), models.F("id"), name="leasejobs_occurrence_order"
            ),
        ),
        migrations.AddConstraint(
            model_name="occurrence",
            constraint=models.UniqueConstraint(
                condition=models.Q(("outcome__in", ["fired", "backfilled"])),
                fields=("schedule", "first_at"),
                name="leasejobs_occurrence_once",
            ),
        ),
        migrations.AddIndex(
            model_name="trialletter",
            index=models.Index(
                models.F("trial"),
                models.F("letter_id"),
                condition=models.Q(("sample_job_id__isnull", True)),
                name="leasejobs_trial_rest",
            ),
        ),
        migrations.AddIndex(
            model_name="trialletter",
            index=models.Index(
                models.F("trial"),
                condition=models.Q(("sample_job_id__isnull", False)),
                name="leasejobs_trial_sample",
            ),
        ),
        migrations.AddIndex(
            model_name="watchedjob",
            index=models.Index(
                models.F("schedule"), models.F("id"), name="leasejobs_watchedjob_order"
            ),
        ),
        migrations.RunPython(
            tune_for_churn, migrations.RunPython.noop, hints={"model_name": "job"}
        ),
    ]
