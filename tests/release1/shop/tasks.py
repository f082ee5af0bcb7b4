import django
from django.conf import settings

if django.VERSION >= (6, 0):
    from django.tasks import task
else:
    from django_tasks import task


@task(priority=5)
def add(a, b):
    if settings.BROKEN and a < 0:
        raise ValueError("A negative number.")
    return a + b
