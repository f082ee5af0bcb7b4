"""Choosing how a worker starts its children, and starting one."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict

from django.conf import settings

from django_leasejobs.core import registry
from django_leasejobs.worker.config import WorkerConfig

from . import rerun
from .template import ForkedChild, Template

# One for each worker that runs in this process.
_launchers: list[rerun.Rerun | Template] = []


@contextmanager
def prepared() -> Iterator[None]:
    """Allow `spawn`. Enter this before the worker opens or starts anything, as it may fork."""
    launcher: rerun.Rerun | Template = rerun.Rerun.if_safe() or Template()
    _launchers.append(launcher)
    with closing(launcher):
        try:
            yield
        finally:
            _launchers.remove(launcher)


def spawn(
    main: str, title: str, config: WorkerConfig, fds: dict[str, int], *, session: bool
) -> subprocess.Popen[bytes] | ForkedChild:
    """Start a child that calls the function at the dotted path `main`.

    It leads a process group. With `session` it also leaves the terminal, as handlers must.

    That function gets a dict in which "config" has the fields of `config`, and "fds" has the
    child's numbers for `fds`.
    """
    modules = registry.modules()
    urlconf = getattr(settings, "ROOT_URLCONF", None)
    startup = {"main": main, "title": title, "config": asdict(config), "fds": fds}
    imports = {"modules": modules, "urlconf": urlconf if urlconf in sys.modules else None}
    return _launchers[-1].spawn(startup | imports | {"session": session})
