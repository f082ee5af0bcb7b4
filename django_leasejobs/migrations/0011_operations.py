"""A worker records that its shutdown grace has begun."""

from django.db import migrations

from django_leasejobs.db.add_column import AddColumn
from django_leasejobs.models.fields import InstantField


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("django_leasejobs", "0010_tuning")]
    operations = [
        AddColumn("worker", "stopping_at", InstantField(null=True, verbose_name="stopping since")),
    ]
