"""A job can store that it has started, and its history can hold a write that was refused."""

from django.db import migrations, models

from django_leasejobs.db.add_column import AddColumn


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("django_leasejobs", "0001_initial")]
    operations = [
        AddColumn("job", "unstarted_token", models.BigIntegerField(null=True)),
        migrations.AlterField(
            "failure",
            "kind",
            models.TextField(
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
    ]
