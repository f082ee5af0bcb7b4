"""An attempt's log lines are kept with its failure, or with the job if it succeeded."""

from django.db import migrations, models

from django_leasejobs.db.add_column import AddColumn


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("django_leasejobs", "0005_options")]
    operations = [
        AddColumn("failure", "log", models.TextField(null=True, verbose_name="log")),
        AddColumn("job", "log", models.TextField(null=True, verbose_name="log")),
    ]
