"""New indexes on release 1's tables. All are partial, and none blocks a write as it is built."""

from django.db import migrations, models

from django_leasejobs.db.add_index import AddIndexConcurrently


class Migration(migrations.Migration):
    atomic = False

    dependencies = [
        ("django_leasejobs", "0003_columns"),
    ]

    operations = [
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
                models.F("finished_at"),
                condition=models.Q(("behind", False), ("state", "dead")),
                name="leasejobs_job_dead_line",
            ),
        ),
        AddIndexConcurrently(
            model_name="job",
            index=models.Index(
                models.F("line"),
                models.F("behind"),
                models.F("id"),
                condition=models.Q(
                    ("behind__isnull", False),
                    models.Q(("state__in", ["done", "cancelled"]), _negated=True),
                ),
                name="leasejobs_job_line",
            ),
        ),
        AddIndexConcurrently(
            model_name="job",
            index=models.Index(
                models.F("apart"),
                models.F("limit_key"),
                models.F("queue"),
                models.F("priority"),
                models.OrderBy(models.F("turn_key"), descending=True),
                models.F("turn_subkey"),
                models.F("run_at"),
                models.F("id"),
                condition=models.Q(
                    ("state__range", ("blocked", "blocked")), ("turn_key__isnull", False)
                ),
                name="leasejobs_job_turn",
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
        AddIndexConcurrently(
            model_name="job",
            index=models.Index(
                models.F("expires_at"),
                condition=models.Q(("expires_at__isnull", False), ("finished_at__isnull", True)),
                name="leasejobs_job_expiry",
            ),
        ),
        AddIndexConcurrently(
            model_name="job",
            index=models.Index(
                models.F("key"),
                condition=models.Q(
                    ("debounce_count__isnull", False), ("finished_at__isnull", True)
                ),
                name="leasejobs_job_debounced",
            ),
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
    ]
