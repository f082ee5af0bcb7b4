"""Django's connections in any thread of a runner, including the threads that handlers start."""

import os
import threading
from contextlib import suppress
from typing import Any
from weakref import WeakSet

from django.db import connections
from django.db.backends.signals import connection_created

from django_leasejobs.db.kept_connection import copy_containers

_this_thread = threading.local()


class _Opened:
    """The connections that a thread has opened. Python drops this object when the thread ends.

    A wrapper is part of a reference cycle, so it would stay open until a full collection.
    """

    def __init__(self) -> None:
        self.wrappers: WeakSet[Any] = WeakSet()
        self._pid = os.getpid()

    def __del__(self) -> None:
        with suppress(Exception):
            # A forked child drops its parent's threads, but shares their sockets.
            for wrapper in self.wrappers if self._pid == os.getpid() else ():
                with suppress(Exception):
                    if not wrapper.allow_thread_sharing:
                        wrapper.close()


def close_with_their_threads() -> None:
    connection_created.connect(_remember)


def _remember(connection: Any, **_: object) -> None:
    if not hasattr(connection, "kept_by_runner"):
        if not hasattr(_this_thread, "opened"):
            _this_thread.opened = _Opened()
        _this_thread.opened.wrappers.add(connection)


def give_each_its_own_settings() -> None:
    """Django shares one `settings_dict` among all threads, so a job's change would reach others."""
    create = connections.create_connection

    def create_with_own_settings(alias: str) -> Any:
        wrapper: Any = create(alias)
        shared, connect = wrapper.settings_dict, wrapper.connect
        seen, wrapper.settings_dict = copy_containers(shared), copy_containers(shared)

        def connect_with_latest_settings() -> None:
            # A change to DATABASES itself, such as a new password, is meant for every thread.
            for name, value in copy_containers(shared.copy()).items():
                if seen.get(name) != value:
                    seen[name], wrapper.settings_dict[name] = value, copy_containers(value)
            connect()

        wrapper.connect = connect_with_latest_settings
        return wrapper

    connections.create_connection = create_with_own_settings  # type: ignore[method-assign]
