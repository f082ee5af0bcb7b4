"""Hearing NOTIFY, on a connection and a thread of its own. If it fails, polling serves."""

import threading
from collections.abc import Callable
from contextlib import suppress

from django.db.backends.base.base import BaseDatabaseWrapper

from django_leasejobs import conf
from django_leasejobs.core import logs
from django_leasejobs.db.connections import cut, is_direct, private_connection
from django_leasejobs.db.watchdog import Watchdog
from django_leasejobs.store import notify

from .plan import Plan


class Listener:
    def __init__(self, plan: Plan, watchdog: Watchdog, hear: Callable[[str], object]) -> None:
        self.listening = False
        self._plan, self._watchdog, self._hear = plan, watchdog, hear
        self._closed = threading.Event()
        self._connection: BaseDatabaseWrapper | None = None
        self._thread = threading.Thread(target=self._run, name="listener", daemon=True)
        self._thread.start()

    def reconnect(self) -> None:
        if self._connection is not None:
            cut(self._connection)

    def close(self) -> None:
        self._closed.set()
        self.reconnect()
        self._thread.join(1)

    def _run(self) -> None:
        connection = self._connection = private_connection(self._plan.patience)
        while connection.vendor == "postgresql" and conf.config().listen is not False:
            try:
                self._listen(connection)
            except Exception as error:  # psycopg's own errors too. The link reports outages.
                logs.logger.debug("Not listening: %s", error)
            else:
                return
            finally:
                self.listening = False
                self._watchdog.release(connection)
                with suppress(Exception):
                    connection.close()
            if self._closed.wait(1):
                return

    def _listen(self, connection: BaseDatabaseWrapper) -> None:
        self._watchdog.watch(connection)
        if not is_direct(connection) and not conf.config().listen:
            # In transaction mode, LISTEN would stick to a session that other clients share.
            logs.logger.info("The database is behind a pooler, so this worker polls.")
            return
        while not self._closed.is_set():
            # Repeated, to find out whether the connection still leads anywhere.
            self._watchdog.watch(connection)
            connection.connection.execute(f"LISTEN {notify.CHANNEL}")
            self._watchdog.release(connection)
            if not self.listening:
                self.listening = True
                self._hear(notify.POLL)
            for notice in connection.connection.notifies(timeout=self._plan.lease):
                self._hear(notice.payload)
