from django.db import migrations


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("django_leasejobs", "0004_lines")]
    operations: list[migrations.operations.base.Operation] = []
