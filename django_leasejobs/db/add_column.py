"""A migration's way to add a nullable column to a table that is in use."""

import time

from django.db import OperationalError, migrations, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import ProjectState

from .connections import is_postgres
from .errors import is_locked

_PAUSE = 0.5


class AddColumn(migrations.AddField):
    """It asks for the table's lock briefly, again and again. Use it with `atomic = False`.

    A request that waited behind a long transaction would hold up every claim and enqueue.
    A column that an interrupted migration has already added is left as it is.
    """

    def database_forwards(
        self,
        app_label: str,
        schema_editor: BaseDatabaseSchemaEditor,
        from_state: ProjectState,
        to_state: ProjectState,
    ) -> None:
        connection = schema_editor.connection
        model = to_state.apps.get_model(app_label, self.model_name)
        if not self.allow_migrate_model(connection.alias, model):
            return
        if not schema_editor.collect_sql and self.name in _columns(
            connection, model._meta.db_table
        ):
            return
        while True:
            try:
                with transaction.atomic(using=connection.alias):
                    if is_postgres(connection) and not schema_editor.collect_sql:
                        schema_editor.execute("SET LOCAL lock_timeout = '100ms'")
                    super().database_forwards(app_label, schema_editor, from_state, to_state)
            except OperationalError as error:
                if not is_locked(error):
                    raise
                time.sleep(_PAUSE)
            else:
                return


def _columns(connection: BaseDatabaseWrapper, table: str) -> set[str]:
    with connection.cursor() as cursor:
        return {each.name for each in connection.introspection.get_table_description(cursor, table)}
