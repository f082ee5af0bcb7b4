"""A URLconf that is the only importer of a handler, as views often are."""

from django_leasejobs import job

urlpatterns = []


@job(name="declared.in.views")
def from_a_view():
    return "ran"
