"""The one event loop of a process that runs jobs. It has a thread, and starts on first use."""

import asyncio
import contextvars
import os
import threading
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec

_starting = threading.Lock()


class SharedLoop:
    def __init__(self) -> None:
        maker = import_module("uvloop") if find_spec("uvloop") else asyncio
        self.loop: asyncio.AbstractEventLoop = maker.new_event_loop()
        self.pid = os.getpid()
        run = contextvars.Context().run
        self.thread = threading.Thread(
            target=run, args=[self._run], name="leasejobs-loop", daemon=True
        )
        try:
            self.thread.start()
        except RuntimeError:
            self.loop.close()
            raise

    def _run(self) -> None:
        asyncio.set_event_loop(self.loop)
        while not self.loop.is_closed():
            # A handler may stop the loop, and one of its tasks may exit. The others must go on.
            with suppress(SystemExit, KeyboardInterrupt):
                self.loop.run_forever()


_shared: SharedLoop | None = None


def shared() -> SharedLoop:
    global _shared  # noqa: PLW0603
    with _starting:
        if _shared is None or _shared.pid != os.getpid():
            _shared = SharedLoop()
        return _shared
