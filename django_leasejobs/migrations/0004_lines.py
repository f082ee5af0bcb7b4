"""Jobs can wait in a line, and take turns."""

from django.db import migrations, models

from django_leasejobs.db.add_column import AddColumn
from django_leasejobs.db.add_index import AddIndexConcurrently
from django_leasejobs.models.fields import BytewiseTextField


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("django_leasejobs", "0003_scopes")]
    operations = [
        AddColumn("job", "line", models.TextField(null=True, verbose_name="line")),
        AddColumn("job", "behind", models.BooleanField(null=True)),
        AddColumn("job", "line_limit_key", models.TextField(null=True)),
        AddColumn("job", "turn_key", models.TextField(null=True)),
        AddColumn("job", "turn_subkey", BytewiseTextField(null=True)),
        AddIndexConcurrently(
            "job",
            models.Index(
                "line",
                "behind",
                "id",
                condition=models.Q(behind__isnull=False)
                & ~models.Q(state__in=["done", "cancelled"]),
                name="leasejobs_job_line",
            ),
        ),
        AddIndexConcurrently(
            "job",
            models.Index(
                "finished_at",
                condition=models.Q(state="dead", behind=False),
                name="leasejobs_job_dead_line",
            ),
        ),
        AddIndexConcurrently(
            "job",
            models.Index(
                "apart",
                "limit_key",
                "queue",
                "priority",
                models.F("turn_key").desc(),
                "turn_subkey",
                "run_at",
                "id",
                condition=models.Q(state__range=("blocked", "blocked"), turn_key__isnull=False),
                name="leasejobs_job_turn",
            ),
        ),
    ]
