"""Code that only a worker with this module in IMPORTS has."""

from django_leasejobs import job
from tests.testapp.jobs import basics


@job(name="tests.brand_new", max_attempts=1)
def brand_new():
    return "new"


def echo(value, times=1):
    return value * times


# The same handler as before, with one more parameter.
echo.__module__ = basics.__name__
job(echo)
