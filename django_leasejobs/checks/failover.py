"""A check for settings that work until the first failover."""

from typing import Any

from django.core import checks
from django.db import connections

from django_leasejobs import conf
from django_leasejobs.db.connections import asks_for_primary, count_hosts, is_postgres


@checks.register("leasejobs")
def check_list_of_hosts(**kwargs: Any) -> list[checks.CheckMessage]:
    connection = connections[conf.alias()]
    entry = connection.settings_dict
    if not is_postgres(connection) or count_hosts(entry) == 1 or asks_for_primary(entry):
        return []
    text = (
        f"The jobs database {conf.alias()!r} lists several hosts, and does not ask for the "
        "primary. After a failover, the first host that answers may be a read-only standby."
    )
    hint = 'Set "target_session_attrs": "read-write" in its OPTIONS.'
    return [checks.Warning(text, hint=hint, id="leasejobs.W096")]
