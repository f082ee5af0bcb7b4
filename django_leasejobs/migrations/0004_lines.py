from django.db import migrations


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("django_leasejobs", "0003_scopes")]
    operations: list[migrations.operations.base.Operation] = []
