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
        if not self.allow_migrate_model(connection.alias, model):
            return
        # An interrupted migration leaves an index under the same name, which may be invalid.
        if is_postgres(connection) and not connection.in_atomic_block:
            schema_editor.remove_index(model, self.index, concurrently=True)
            schema_editor.add_index(model, self.index, concurrently=True)
        else:
            name = schema_editor.quote_name(self.index.name)
            schema_editor.execute(f"DROP INDEX IF EXISTS {name}")
            schema_editor.add_index(model, self.index)
