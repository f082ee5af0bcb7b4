"""An operator's visit to the admin. It runs in a project whose user model is Member."""

from django.contrib.admin.models import LogEntry
from django.core.management import call_command
from django.test import Client
from django.urls import reverse

from django_leasejobs.models import DeadLetter, Job
from django_leasejobs.testing import drain
from tests.testapp.jobs.basics import divide

from .models import Member


def main():
    call_command("migrate", run_syncdb=True, verbosity=0)
    client = Client()
    client.force_login(Member.objects.create(email="ada@example.com", is_superuser=True))
    job = divide.enqueue(1)
    drain(follow_retries=True)
    letter = DeadLetter.objects.get()

    assert (
        client.post(reverse("admin:leasejobs_replay_letter", args=[letter.pk])).status_code == 302
    )
    assert Job.objects.get().state == "ready"
    for url in (
        reverse("admin:index"),
        reverse("admin:django_leasejobs_queue_changelist"),
        reverse("admin:django_leasejobs_job_change", args=[job.pk]),
        reverse("admin:django_leasejobs_deadletter_change", args=[letter.pk]),
    ):
        assert client.get(url).status_code == 200, url
    assert "problems" in client.get(reverse("leasejobs:health")).json()
    print("replayed by", LogEntry.objects.get().user)
