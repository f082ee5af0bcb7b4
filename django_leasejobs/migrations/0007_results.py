"""A job can say that someone waits for its result, and enqueuing by hand has a permission."""

from django.db import migrations, models

from django_leasejobs.db.add_column import AddColumn


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("django_leasejobs", "0006_logs")]
    operations = [
        AddColumn("job", "has_waiter", models.BooleanField(null=True)),
        migrations.AlterModelOptions(
            "job",
            {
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
    ]
