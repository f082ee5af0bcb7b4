import os
import uuid

from django.contrib.auth.models import Group

from .marks import mark

WRITE = bool(os.environ.get("WRITE"))

if os.environ["PEER"] == "ox":
    from django.tasks import task as declare
else:
    from django_leasejobs import job as declare


@declare
def measured(sent):
    if WRITE:
        Group.objects.create(name=uuid.uuid4().hex)
    mark(sent)
