"""Code that runs once for each worker, in its project process, for as long as the worker runs."""

from typing import Protocol


class Service(Protocol):
    """Both methods are called on one thread, which nothing else waits for."""

    def start(self) -> None:
        """Called again in a new process if the project process has to be replaced."""

    def stop(self) -> None:
        """Called after the worker's last job. It has about three seconds."""


registered: list[Service] = []
