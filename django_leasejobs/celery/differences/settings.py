"""Celery's settings. One that is changed, and is not known to work here, is always listed."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from celery import Celery
from celery.app.defaults import DEFAULTS
from kombu.common import Broadcast

from django_leasejobs.celery.app import has_other_backend, has_our_broker

from .difference import Difference, Level, about

# These work as in Celery, or only set a task's option, which `tasks` looks at.
_SAME = """
    accept_content enable_utc imports include timezone security_*
    beat_schedule beat_cron_starting_deadline
    broker_url broker_write_url broker_transport_options
    result_accept_content result_backend result_cache_max result_extended result_serializer
    task_acks_late task_acks_on_* task_allow_error_cb_on_chord_header task_always_eager
    task_annotations task_create_missing_queues task_default_exchange task_default_exchange_type
    task_default_priority task_default_queue task_default_rate_limit task_default_routing_key
    task_eager_propagates task_ignore_result task_inherit_parent_priority task_queues
    task_reject_on_worker_lost task_repr_maxlevels task_retry_on_worker_lost task_routes
    task_serializer task_soft_time_limit task_store_* task_time_limit task_track_started
    task_protocol worker_disable_rate_limits""".split()  # noqa: SIM905
# The settings that no result backend reads.
_NOT_OF_A_BACKEND = ("beat_", "broker_", "control_", "event_", "task_", "worker_")

_NO_EFFECT = "It has no effect."
_LOGGING = f"{_NO_EFFECT} Django's LOGGING sets up the logs."
_EVENTS = f"{_NO_EFFECT} No events are sent. Use the admin and the metrics."
_PREFETCH = f"{_NO_EFFECT} A worker prefetches only while its jobs are short."
# The first pattern that matches a setting's name has its text.
_TEXTS: dict[str, tuple[Level, str]] = {
    "worker_concurrency": ("warning", f"{_NO_EFFECT} Give runjobs --concurrency and --processes."),
    "worker_pool": (
        "warning",
        f"{_NO_EFFECT} Tasks run in threads: see --concurrency and --processes.",
    ),
    "worker_max_tasks_per_child": ("warning", f"{_NO_EFFECT} Give runjobs --max-jobs."),
    "worker_max_memory_per_child": (
        "warning",
        f"{_NO_EFFECT} Give runjobs --max-memory, in megabytes.",
    ),
    "worker_direct": ("warning", f"{_NO_EFFECT} Give a worker a queue of its own with --queues."),
    "worker_*shutdown*": ("note", f"{_NO_EFFECT} Running tasks get the time of --grace."),
    "worker_*prefetch*": ("note", _PREFETCH),
    "worker_*log*": ("note", _LOGGING),
    "worker_redirect_*": ("note", f"{_NO_EFFECT} What a task prints goes to the worker's output."),
    "worker_state_db": ("note", f"{_NO_EFFECT} Revoked tasks are kept in the database."),
    "*event*": ("note", _EVENTS),
    "result_*expires": (
        "note",
        f"{_NO_EFFECT} A result stays with its job, for LEASEJOBS['KEEP'].",
    ),
    "task_compression": ("note", f"{_NO_EFFECT} Arguments are stored readable."),
    "task_publish_retry*": ("note", f"{_NO_EFFECT} A failed send raises, like any other query."),
    "beat_scheduler": (
        "note",
        f"{_NO_EFFECT} Workers fire beat_schedule, and the admin's schedules.",
    ),
    "beat_*": (
        "note",
        f"{_NO_EFFECT} Every worker fires schedules, and the database has their state.",
    ),
    "broker_*": ("note", f"{_NO_EFFECT} The connection is Django's, from DATABASES."),
    "*": ("note", _NO_EFFECT),
}


def differences(app: Celery) -> Iterator[Difference]:
    if not has_our_broker(app):
        text = (
            "It is not leasejobs://, so tasks go to that broker, and no periodic task runs here. "
            "If your settings say leasejobs://, look for Celery(broker=...) and for the "
            "environment variable CELERY_BROKER_URL, which both win over them."
        )
        yield Difference("warning", "broker_url", text)
    for name, default in sorted(DEFAULTS.items()):
        if has_other_backend(app) and not name.startswith(_NOT_OF_A_BACKEND):
            continue
        if app.conf.get(name, default) != default and not _first_match(name, _SAME):
            level, text = _TEXTS[_first_match(name, list(_TEXTS))]
            yield Difference(level, name, text)
    options = set(app.conf.broker_transport_options or ()) - {"lowest_priority_first"}
    yield from about(options, "note", "broker_transport_options", "They have no effect.")
    yield from _queues(app)


def _first_match(name: str, patterns: list[str]) -> str:
    return next((pattern for pattern in patterns if fnmatchcase(name, pattern)), "")


def _queues(app: Celery) -> Iterator[Difference]:
    if not app.conf.task_queues:
        return
    text = "They only route. A worker serves all queues, unless it has --queues."
    yield Difference("note", "task_queues", text)
    queues = list(app.amqp.queues.values())
    fanout = {q.name for q in queues if q.exchange and q.exchange.type == "fanout"}
    shown = {q.alias if isinstance(q, Broadcast) else q.name for q in queues if q.name in fanout}
    text = "It broadcasts, and a job runs in one worker. Sending to it raises."
    yield from about(shown, "error", "queue", text)
    text = "They have no effect, nor have a time to live and a maximum length."
    limited = (q for q in queues if q.name not in fanout)
    names = (q.name for q in limited if q.queue_arguments or q.message_ttl or q.max_length)
    yield from about(names, "warning", "queue_arguments of", text)
