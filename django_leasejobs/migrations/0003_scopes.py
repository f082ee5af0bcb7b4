from django.db import migrations


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("django_leasejobs", "0002_unstarted_token")]
    operations: list[migrations.operations.base.Operation] = []
