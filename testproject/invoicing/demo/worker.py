"""A real `manage.py runjobs`, as a child process."""

import subprocess
import sys
import tempfile
from typing import Self

from config.settings import BASE_DIR

# Short, so that nobody has to watch a dead worker's leases run out for the usual 30 seconds.
LEASE = 4


class WorkerProcess:
    """It runs for the length of a `with` block. Its log is kept for `log_tail`."""

    def __init__(self) -> None:
        self._log = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, BASE_DIR / "manage.py", "runjobs", f"--lease={LEASE}", "--grace=2"],
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            # Ctrl-C goes to the demo alone, which then stops the worker in good order.
            start_new_session=True,
        )
        self.pid = self._process.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self._process.terminate()
        try:
            self._process.wait(15)
        except subprocess.TimeoutExpired:
            self.kill()
        self._log.close()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        """SIGKILL. Its runners end with it."""
        self._process.kill()
        self._process.wait()

    def log_tail(self) -> str:
        self._log.seek(0)
        return "".join(self._log.readlines()[-30:])
