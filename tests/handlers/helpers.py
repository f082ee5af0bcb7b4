from django.core import checks

from django_leasejobs.testing import drain


def result_of(stored):
    drain()
    stored.refresh_from_db()
    assert stored.state == "done"
    return stored.result


def warnings():
    return sorted(message.id for message in checks.run_checks(tags=["leasejobs"]))
