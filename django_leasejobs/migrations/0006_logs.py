from django.db import migrations


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("django_leasejobs", "0005_options")]
    operations: list[migrations.operations.base.Operation] = []
