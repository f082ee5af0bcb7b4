"""Let `loaddata` write schedules into a database in which `migrate` has already declared some.

Schedules have no natural key, so every dump keeps their ids. With one, `--natural-primary` would
give them new ids, and attach their history to other schedules.
"""

from typing import TYPE_CHECKING

from django_leasejobs.db import database
from django_leasejobs.store import schedules as store

from . import editor

if TYPE_CHECKING:
    from django_leasejobs.models import Schedule


def replace_declared(instance: "Schedule", raw: bool, using: str, **kwargs: object) -> None:
    """Receive pre_save. A loaded row takes the place of the row that code declared by its name."""
    if not raw:
        return
    declared = type(instance).objects.using(using).filter(name=instance.name, declared=True)
    if instance.pk is None:
        instance.pk = declared.values_list("pk", flat=True).first()
    # A row that has fired has a history to lose, so loading over it remains an error.
    elif unused := declared.filter(last_occurrence=None).exclude(pk=instance.pk).first():
        store.delete_row(database(using), unused.pk)


def set_next_run(instance: "Schedule", raw: bool, using: str, **kwargs: object) -> None:
    """Receive post_save. Move a loaded row's `next_run_at` to a real occurrence."""
    if raw:
        editor.set_next_runs([instance.pk], using)
