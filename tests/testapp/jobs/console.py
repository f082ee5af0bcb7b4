"""Handlers for the tests of the admin."""

from django_leasejobs import job

CALLS = []


@job(max_attempts=1, key="{account}:{password}", max_running=1, limit_by="{password}")
def charge(account, password, options=None):
    raise PermissionError(f"{password!r} was refused")


@job(queue="elsewhere", key="{account}:{period}", timeout=6)
def send_invoice(account, period):
    pass


@job(timeout=10, aliases=["console.former_name"])
def without_arguments():
    CALLS.append(1)
