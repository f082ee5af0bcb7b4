"""The pages in projects of every shape."""

import re
from types import ModuleType

import pytest
from django.conf import settings as project
from django.contrib import admin
from django.db import connection
from django.urls import path

from django_leasejobs import actions
from django_leasejobs.admin import register
from django_leasejobs.models import DeadLetter, Job, Worker
from tests.support import console
from tests.support.console import ROOT, operator
from tests.testapp.jobs.basics import divide, echo

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("beside_the_default", [True, False])
def test_a_custom_site_links_only_to_itself(settings, beside_the_default):
    site, rows, client = admin.AdminSite(name="ops"), console.one_of_everything(), operator()
    register(site)
    register(site)
    site.unregister(Worker)
    urls = ModuleType("urls")
    urls.urlpatterns = [path("ops/", site.urls)]
    urls.urlpatterns += [path("admin/", admin.site.urls)] * beside_the_default
    settings.ROOT_URLCONF = urls
    for page in console.pages(rows):
        if not page.startswith("worker"):
            response = client.get(f"/ops/django_leasejobs/{page}")
            assert response.status_code == 200
            assert '"/admin/' not in response.content.decode(), page
    response = client.post(f"/ops/django_leasejobs/deadletter/replay/{rows.letter}/")
    assert response.url == f"/ops/django_leasejobs/deadletter/{rows.letter}/change/"


def test_the_apps_position_changes_no_page(settings, admin_client):
    rows = console.one_of_everything()
    others = [app for app in settings.INSTALLED_APPS if app != "django_leasejobs"]
    for installed in (["django_leasejobs", *others], [*others, "django_leasejobs"]):
        settings.INSTALLED_APPS = installed
        for page in console.pages(rows):
            assert admin_client.get(ROOT + page).status_code == 200
        theirs = admin_client.get("/admin/auth/user/")
        assert not any("django_leasejobs" in t.origin.name for t in theirs.templates)


def test_pages_hold_without_time_zones_and_with_local_numbers(settings):
    settings.USE_THOUSAND_SEPARATOR, settings.LANGUAGE_CODE = True, "de"
    settings.USE_TZ = connection.vendor == "sqlite" and settings.USE_TZ
    rows, client = console.one_of_everything(), operator()
    Job.objects.filter(pk=rows.job).update(id=1234567, progress_done=1234, progress_total=5678)
    rows.job = 1234567
    for page in console.pages(rows):
        response = client.get(ROOT + page)
        assert response.status_code == 200
        assert not re.search(r'1\.234|="\d+,\d+"', response.content.decode()), page


@pytest.mark.django_db(transaction=True)
def test_a_replay_commits_as_it_goes_under_atomic_requests(monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    replay = actions.replay

    def cut_short(*args, **kwargs):
        replay(*args, **kwargs)
        raise TimeoutError

    monkeypatch.setattr(actions, "replay", cut_short)
    console.kill(divide.enqueue(1))
    with pytest.raises(TimeoutError):
        operator().post(f"{ROOT}deadletter/replay/?all=1")
    assert not DeadLetter.objects.open().exists()


def test_jobs_run_with_no_admin_installed(workers):
    bare = {"INSTALLED_APPS": ["django_leasejobs", "tests.testapp"], "MIDDLEWARE": []}
    bare |= {"ROOT_URLCONF": "django_leasejobs.urls", "TEMPLATES": project.TEMPLATES}
    echo.enqueue(1)
    workers.burst(settings=bare)
    assert Job.objects.get().state == "done"
    code = (
        "import sys, django.template; django.template.engines.all(); "
        "sys.exit('django.contrib.admin' in sys.modules)"
    )
    assert workers.manage("shell", "--no-imports", "-c", code, settings=bare).wait() == 0
