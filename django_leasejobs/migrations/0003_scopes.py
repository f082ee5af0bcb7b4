"""A job has a scope, and a schedule keeps the context in which it was made."""

from django.db import migrations, models

from django_leasejobs.db.add_column import AddColumn
from django_leasejobs.models.fields import PayloadField


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("django_leasejobs", "0002_unstarted_token")]
    operations = [
        AddColumn("job", "scope", models.TextField(null=True, verbose_name="scope")),
        AddColumn("schedule", "meta", PayloadField(null=True, editable=False)),
    ]
