"""`demo --serve`: the admin and a worker, left running with something to look at."""

import logging
import secrets
import time
from threading import Thread

from django.contrib.auth.models import User
from django.contrib.staticfiles.handlers import StaticFilesHandler
from django.core.management import CommandError
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application

from django_leasejobs import batch
from django_leasejobs.models import Batch, DeadLetter
from invoicing import jobs
from invoicing.models import Account

from .screen import Screen
from .worker import WorkerProcess

HOST = "127.0.0.1"
USUAL_PORT = 8000


def listen(port: int | None) -> ThreadedWSGIServer:
    """Take the port. With none given, take the usual one if it is free, and otherwise any."""
    try:
        return ThreadedWSGIServer((HOST, USUAL_PORT if port is None else port), WSGIRequestHandler)
    except (OSError, OverflowError) as error:
        if port is None:
            return listen(0)
        raise CommandError(f"Cannot listen on {HOST}:{port}: {error} Try another --port.") from None


def serve(server: ThreadedWSGIServer, screen: Screen, period: str) -> None:
    """Serve until interrupted."""
    screen.step("Bill some latecomers, whose details are wrong")
    latecomers = _bill_latecomers(period)
    debt = jobs.collect_debt.enqueue(Account.objects.get(name="Latecomer 2").pk)
    password = secrets.token_hex(6)
    User.objects.create_superuser("admin", password=password)
    server.set_app(StaticFilesHandler(get_wsgi_application()))
    logging.getLogger("django.server").setLevel(logging.WARNING)
    # Not in this thread, where a signal could be taken for a request's error and swallowed.
    Thread(target=server.serve_forever, daemon=True).start()
    try:
        with WorkerProcess() as worker:
            while worker.alive and not Batch.objects.get(pk=latecomers).finished_at:
                time.sleep(0.1)
            if worker.alive:
                _show_login(screen, f"http://{HOST}:{server.server_port}", password, debt.pk)
            while worker.alive:
                time.sleep(0.2)
            raise CommandError(f"The worker has ended. Its log:\n{worker.log_tail()}")
    finally:
        server.shutdown()


def _bill_latecomers(period: str) -> int:
    accounts = Account.objects.bulk_create(
        Account(
            name=f"Latecomer {n}",
            email=f"latecomer{n}{'.' if n % 10 == 0 else '@'}example.com",
            country="UK" if n % 10 in {1, 4, 7} else "DE",
        )
        for n in range(1, 31)
    )
    with batch(on_success=jobs.report_revenue.bind(period)) as invoices:
        invoices.add_many(
            jobs.send_invoice, ({"account": account.pk, "period": period} for account in accounts)
        )
    return invoices.id


def _show_login(screen: Screen, site: str, password: str, debt: int) -> None:
    screen.say(
        f"That left {DeadLetter.objects.open().count()} dead letters. Correct the accounts under "
        "Invoicing, then replay the letters, or try a trial replay before and after. "
        f"Job #{debt} is a workflow that waits for a payment: send the event from its page."
    )
    screen.verdict("A worker and the admin are running. Ctrl-C stops them.")
    for label, value in {
        "admin": f"{site}/admin/",
        "health": f"{site}/leasejobs/health/",
        "username": "admin",
        "password": password,
    }.items():
        screen.row(label, value, width=10)
