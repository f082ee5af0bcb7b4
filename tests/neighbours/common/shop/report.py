from django_leasejobs.models import Job


def jobs():
    """Each job's short name, state and result, oldest first."""
    return [[job.name.split(".")[-1], job.state, job.result] for job in Job.objects.order_by("pk")]
