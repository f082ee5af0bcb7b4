"""Receiving NOTIFY on a connection and a thread of its own. If that fails, polling finds jobs."""

import threading
from collections.abc import Callable
from contextlib import suppress

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from django_leasejobs import conf
from django_leasejobs.core import logs
from django_leasejobs.db.connections import cut, is_direct, is_postgres, private_connection
from django_leasejobs.db.watchdog import Watchdog
from django_leasejobs.store import notify
from django_leasejobs.worker.config import WorkerConfig


class Listener:
    def __init__(
        self, config: WorkerConfig, watchdog: Watchdog, receive: Callable[[str], object]
    ) -> None:
        self.listening = False
        self._config, self._watchdog, self._receive = config, watchdog, receive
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
        connection = self._connection = private_connection(self._config.db_timeout)
        connections[conf.alias()] = connection  # Receivers of `connection_created` look it up.
        while is_postgres(connection) and conf.config().listen is not False:
            try:
                self._listen(connection)
            except Exception as error:  # psycopg's own errors too. `Connection` reports outages.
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
            # Repeated, to find out whether the connection is still alive.
            self._watchdog.watch(connection)
            connection.connection.execute(f"LISTEN {notify.CHANNEL}")
            self._watchdog.release(connection)
            if not self.listening:
                self.listening = True
                self._receive(notify.POLL)
            for notice in connection.connection.notifies(timeout=self._config.lease):
                self._receive(notice.payload)
