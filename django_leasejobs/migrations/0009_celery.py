from django.db import migrations


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("django_leasejobs", "0008_workflows")]
    operations = []
