"""The worker's app, set up as Celery's fixtures set up the app of their own worker."""

from celery import Celery
from t.integration.tasks import ClassBasedAutoRetryTask

from . import backend_alias

backend_alias.install()
app = Celery("celery.tests", fixups=[])
app.conf.update(result_extended=True, task_create_missing_queues=False)
app.register_task(ClassBasedAutoRetryTask)
