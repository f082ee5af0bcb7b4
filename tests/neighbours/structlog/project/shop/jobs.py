import structlog

from django_leasejobs import job

log = structlog.get_logger()


@job
def pack(order):
    structlog.contextvars.bind_contextvars(order=order)
    log.info("packed")
    ship.enqueue()


@job
async def ship():
    log.info("shipped")


@job(priority=-1)
def sweep():
    log.info("swept")
