"""Every action, against everyone who might ask for it."""

import pytest
from django.apps import apps
from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.test import Client
from django.urls import resolve

from tests.support import console
from tests.support.console import (
    ACTIONS,
    ROOT,
    VIEW,
    every_permission,
    operator,
    staff,
    stored,
    words,
)

pytestmark = pytest.mark.django_db

VERBS = ("pause", "resume", "run", "cancel", "replay", "edit", "discard", "add", "enqueue")


@pytest.fixture
def rows():
    return console.one_of_everything()


@pytest.mark.parametrize(("path", "needs", "data"), ACTIONS, ids=[row[0] for row in ACTIONS])
def test_only_a_permitted_post_acts_and_it_is_logged(rows, path, needs, data):
    url, data = console.action(path, data, rows)
    needs, before = needs.split(), stored()
    refused = [staff(*VIEW), *(staff(*every_permission() - {need}) for need in needs)]
    for method in ("get", "post"):
        body = data if method == "post" else None
        assert "/login/" in getattr(Client(), method)(url, body).url
        assert {getattr(client, method)(url, body).status_code for client in refused} == {403}

    permitted = staff(*VIEW, *needs, enforce_csrf_checks=True)
    assert "Go back" in words(permitted.get(url))
    assert permitted.post(url, data).status_code == 403
    token = permitted.cookies["csrftoken"].value
    assert permitted.delete(url, headers={"X-CSRFToken": token}).status_code == 405
    assert stored() == before
    assert not LogEntry.objects.exists()

    response = permitted.post(url, {**data, "csrfmiddlewaretoken": token}, follow=True)
    assert stored() != before
    assert LogEntry.objects.get().change_message in words(response)
    assert permitted.get("/admin/").status_code == 200


def test_no_action_is_left_out_of_the_table_above(rows):
    ids = vars(rows) | vars(console.workflows())
    tried = {resolve(ROOT + path.format(**ids).split("?")[0]).url_name for path, *_ in ACTIONS}
    models = [apps.get_model("django_leasejobs", name) for name in console.MODELS]
    offered = {
        name
        for pages in map(admin.site.get_model_admin, models)
        for name in (*pages.actions_list, *pages.actions_row, *pages.actions_detail)
    }
    assert tried == offered | {"django_leasejobs_schedule_add"}


def test_a_page_needs_its_models_view_permission_and_offers_a_viewer_no_action(rows):
    viewer, nobody = staff(*VIEW), staff()
    for path in console.pages(rows):
        assert "/login/" in Client().get(ROOT + path).url
        assert nobody.get(ROOT + path).status_code == 403
        page = viewer.get(ROOT + path)
        assert page.status_code == 200
        for verb in VERBS:
            assert f"/{verb}/" not in page.content.decode(), path


def test_djangos_own_forms_change_nothing_even_for_a_superuser(rows, admin_client):
    before = stored()
    for model, pk in (("job", rows.job), ("deadletter", rows.letter), ("schedule", rows.schedule)):
        for view in ("change", "delete"):
            assert (
                admin_client.post(f"{ROOT}{model}/{pk}/{view}/", {"post": "y"}).status_code == 403
            )
        admin_client.post(f"{ROOT}{model}/", {"action": "delete_selected", "_selected_action": pk})
    assert admin_client.post(f"{ROOT}job/add/").status_code == 403
    assert stored() == before


def test_pages_link_only_to_what_the_user_may_see(rows):
    page = staff("view_queue").get(f"{ROOT}queue/").content.decode()
    assert f"{ROOT}job/" not in page
    assert f"{ROOT}job/" in operator().get(f"{ROOT}queue/").content.decode()
