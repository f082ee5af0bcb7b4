"""Handlers for the tests of edits and of masking."""

from django_leasejobs import GiveUp, batch, current_job, job

from .basics import noop

IMPORTED = []


@job(key="{number}", max_running=1, limit_by="{customer}", aliases=["edited.former_name"])
def mail_invoice(number, customer="acme"):
    pass


@job(key=lambda order: order["id"] or None, max_running=1, limit_by=lambda order: order["shop"])
def ship(order):
    pass


@job(key="{page}", key_until="finished")
def render(page):
    pass


@job
def import_rows(path):
    me = current_job()
    with batch() as keyless, batch(key=f"{me.id}:first") as by_id, batch(key="shared") as shared:
        for each, label in ((keyless, "keyless"), (by_id, "by id"), (shared, "shared")):
            each.add(noop.bind(f"{label} {path}"))
    for row in range(me.checkpoint or 0, 10):
        if (path, row) == ("wrong.csv", 6):
            raise GiveUp("These are the wrong columns.")
        IMPORTED.append((path, row))
        me.save_checkpoint(row + 1)


def _refuse(token):
    if token.startswith("Zq"):
        raise ValueError(f"no tenant has the token {token!r}")
    return token


@job(max_running=1, limit_by=_refuse)
def sync_tenant(token):
    pass


@job(max_running=1, limit_by=lambda **given: given.get("pwd"))
def connect(**given):
    pass
