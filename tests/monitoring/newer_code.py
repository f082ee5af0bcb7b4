"""What a later release of the project has. Only a worker that is told to imports it."""

from django_leasejobs import job
from django_leasejobs.core import registry
from tests.testapp.jobs import watched

NEW_HANDLER = job(name="watched.new")(lambda n=0: None)

for _old in (watched.renamed, watched.limited):

    def _with_locale(account=0, n=0, locale="en"):
        pass

    _with_locale.__module__, _with_locale.__qualname__ = _old.__module__, _old.__qualname__
    job(max_running=_old.options.max_running)(_with_locale)
    assert registry.find(_old.name).func is _with_locale
