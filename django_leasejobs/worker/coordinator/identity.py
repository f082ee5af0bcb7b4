"""How a worker introduces itself: in its row, and in its first lines of output."""

import os
import secrets
import socket
from importlib import metadata

from django_leasejobs import conf, schedules
from django_leasejobs.core import logs, registry
from django_leasejobs.store.workers import WorkerInfo
from django_leasejobs.values import payloads
from django_leasejobs.values.durations import exactly
from django_leasejobs.worker.config import WorkerConfig


def worker_info(config: WorkerConfig) -> WorkerInfo:
    host, pid = socket.gethostname(), os.getpid()
    try:
        version = metadata.version("django-leasejobs")
    except metadata.PackageNotFoundError:
        version = "unknown"
    return WorkerInfo(
        # Containers repeat both host and process id.
        name=f"{host}:{pid}:{secrets.token_hex(3)}",
        host=host,
        pid=pid,
        version=version,
        queues=payloads.encode(config.queues) if config.queues else None,
        handlers=payloads.encode(registry.names()),
        schedules=payloads.encode(schedules.declared_names()),
        threads=config.concurrency * config.processes,
        grace=config.grace,
        async_slots=config.async_slots,
    )


def _size(config: WorkerConfig) -> str:
    threads = "inline" if config.inline else f"{config.processes * config.concurrency} threads"
    return f"{threads} and {config.async_slots:,} async slots" if config.async_slots else threads


def log_start(config: WorkerConfig, name: str) -> None:
    logs.logger.info(
        "Worker %s serves %s from the database %r: %s, lease %s, grace %s.",
        name,
        "all queues" if config.queues is None else ", ".join(config.queues),
        conf.alias(),
        _size(config),
        exactly(config.lease),
        exactly(config.grace),
    )
    names = [handler.name for handler in registry.handlers()]
    if names:
        more = f" and {len(names) - 20} more" if len(names) > 20 else ""
        logs.logger.info("Handlers: %s%s.", ", ".join(names[:20]), more)
    elif not any(source.in_use() for source in registry.sources):
        logs.logger.warning("No handlers were found. Put @job functions in an app's jobs.py.")
