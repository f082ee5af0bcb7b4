import pytest
from celery import _state

from django_leasejobs.celery import source
from tests.testapp import celery_app

SETTINGS = {"LEASEJOBS": {"CELERY_APP": "tests.testapp.celery_app.app"}}


@pytest.fixture(autouse=True)
def _celery(db, settings, monkeypatch):
    """Bring the app into use for one test."""
    settings.LEASEJOBS = SETTINGS["LEASEJOBS"]
    source.install()
    monkeypatch.setattr(_state, "default_app", celery_app.app)


@pytest.fixture
def celery_settings():
    """The same for a worker: `workers.start(settings=celery_settings)`."""
    return SETTINGS


@pytest.fixture
def configure(monkeypatch):
    """Change Celery's settings for one test."""
    # Celery builds these once, from the settings of that moment, and later tests inherit them.
    app = celery_app.app
    _ = app.amqp.create_task_message, app.backend, app.producer_pool

    def configure(**values):
        for name, value in values.items():
            monkeypatch.setitem(app.conf.changes, name, value)

    return configure
