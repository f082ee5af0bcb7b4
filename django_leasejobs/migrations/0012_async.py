"""A worker says how many async jobs it can hold beside its threads."""

from django.db import migrations, models

from django_leasejobs.db.add_column import AddColumn


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("django_leasejobs", "0011_operations")]
    operations = [
        AddColumn(
            "worker", "async_slots", models.IntegerField(null=True, verbose_name="async slots")
        ),
    ]
