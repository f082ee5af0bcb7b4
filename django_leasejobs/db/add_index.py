"""A migration's way to add an index to a table that is in use."""

from typing import Any

from django.db import migrations
from django.db.migrations.state import ProjectState

from .connections import is_postgres


class AddIndexConcurrently(migrations.AddIndex):
    """On PostgreSQL it blocks no write. Use it with `atomic = False`."""

    def database_forwards(
        self, app_label: str, schema_editor: Any, from_state: ProjectState, to_state: ProjectState
    ) -> None:
        connection = schema_editor.connection
        model = to_state.apps.get_model(app_label, self.model_name)
        if not is_postgres(connection) or connection.in_atomic_block:
            super().database_forwards(app_label, schema_editor, from_state, to_state)
        elif self.allow_migrate_model(connection.alias, model):
            # A build that was interrupted leaves an invalid index under the same name.
            schema_editor.remove_index(model, self.index, concurrently=True)
            schema_editor.add_index(model, self.index, concurrently=True)
