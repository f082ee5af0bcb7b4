"""How a worker prints the log lines that the project's LOGGING does not configure."""

import logging
from typing import Any

from django.conf import settings

from django_leasejobs.values.tracebacks import format_error

from .running_job import running

_TIME = "%Y-%m-%d %H:%M:%S"


class _Formatter(logging.Formatter):
    def formatException(self, ei: Any) -> str:  # noqa: N802
        _, error, first = ei
        if error is None:
            return super().formatException(ei)
        return "".join(format_error(error, first)).removesuffix("\n")


class _JobFormatter(_Formatter):
    def format(self, record: logging.LogRecord) -> str:
        job = running.get()
        about = f"{job.claim.name} #{job.claim.id} " if job else ""
        time = self.formatTime(record, _TIME)
        return f"{time} {record.levelname:7} {about}{record.name}: {super().format(record)}"


def show_own_lines(logger: logging.Logger, verbosity: int) -> None:
    if verbosity != 1 or logger.level == logging.NOTSET:
        logger.setLevel({0: logging.WARNING, 1: logging.INFO}.get(verbosity, logging.DEBUG))
    if not logger.hasHandlers():
        handler = logging.StreamHandler()
        handler.setFormatter(_Formatter("%(asctime)s %(levelname)-7s %(message)s", _TIME))
        logger.addHandler(handler)


def label_other_lines() -> None:
    """Put the time and the job on the records that Python finds no handler for."""
    if (fallback := logging.lastResort) and fallback.formatter is None:
        fallback.setFormatter(_JobFormatter())
        fallback.setLevel(logging.INFO)
        fallback.addFilter(lambda record: record.levelno >= logging.WARNING or bool(running.get()))


def show_info(module: str, verbosity: int) -> None:
    """Let the package of a handler's module log at INFO, if no one has configured its loggers."""
    package, root, given = module.partition(".")[0], logging.root, settings.LOGGING or {}
    if not verbosity or root.handlers or root.level != logging.WARNING:
        return
    if "root" in given or {"", "root"} & set(given.get("loggers", ())):
        return
    loggers = root.manager.loggerDict.copy()
    own = [logger for name, logger in loggers.items() if name.partition(".")[0] == package]
    made = [each for each in own if isinstance(each, logging.Logger)]
    if not any(each.level or has_real_handler(each) for each in made):
        logging.getLogger(package).setLevel(logging.INFO)


def has_real_handler(logger: logging.Logger) -> bool:
    return any(not isinstance(handler, logging.NullHandler) for handler in logger.handlers)
