"""A published message becomes a new job, or the next attempt of the job that is running."""

from datetime import UTC, datetime
from typing import Any

from celery import Celery
from celery.utils.time import maybe_iso8601, maybe_make_aware
from kombu import compression

from django_leasejobs import conf
from django_leasejobs.core import meta, options
from django_leasejobs.core.arguments import unchecked
from django_leasejobs.core.enqueue import caller_meta
from django_leasejobs.core.handler_spec import HandlerSpec
from django_leasejobs.db import database
from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.store import operate
from django_leasejobs.store.insert import JobData, JobSettings
from django_leasejobs.values import payloads
from django_leasejobs.values.text import clean_key, clean_name, one_line, shown

from . import chords, messages, revoked, routing, task_lookup
from .app import get_app
from .async_callers import allow_on_loop
from .attempt import Attempt, current_attempt
from .messages import Call, Message, without_nulls
from .new_jobs import NewJob, enqueue

_ANY_CALL = unchecked("")
_LONGEST_REPR = 2000
# Headers that are left out when they are empty, since a request has these values anyway.
_DEFAULTS = {"retries": 0, "replaced_task_nesting": 0, "timelimit": [None, None]}


def publish(sent: dict[str, Any], exchange: str, routing_key: str) -> None:
    attempt, headers = current_attempt.get(), sent["headers"]
    if attempt and _is_retry_of(attempt, headers):
        # A request's count of retries includes the job's failures, and a replay clears those.
        before = headers["retries"] - attempt.job.claim.failures - 1
        sent = sent | {"headers": headers | {"retries": before}}
        attempt.retry = _new_job(sent, exchange, routing_key, attempt.job.claim.meta)
        return
    _store(_new_job(sent, exchange, routing_key, caller_meta()), attempt)


@allow_on_loop
def _store(job: NewJob, attempt: Attempt | None) -> None:
    task_id = str(job.data.task_id)
    if attempt and task_id == attempt.request.id:
        attempt.handed_on = True
    if attempt and attempt.additions:
        with database().transaction():  # Or the chord might wait for a member that is never sent.
            chords.count_additions(attempt)
            enqueue(job)
    elif attempt and attempt.ending and revoked.is_remembered(task_id):
        operate.cancel([enqueue(job)])
    else:
        enqueue(job)


def _is_retry_of(attempt: Attempt, headers: dict[str, Any]) -> bool:
    request = attempt.request
    same = (headers["id"], headers["task"]) == (request.id, attempt.task.name)
    return same and not attempt.ending and (headers.get("retries") or 0) > request.retries


def _new_job(sent: dict[str, Any], exchange: str, routing_key: str, origin: str | None) -> NewJob:
    app, headers = get_app(), sent["headers"]
    name = clean_name(headers["task"], "A task's name")
    task_id = clean_key(str(headers["id"]), f"{name}: task_id")
    call, message = _split_message(app, name, task_id, sent)
    message["delivery"] = {
        "exchange": exchange,
        "routing_key": routing_key,
        "priority": sent["priority"],
    }
    spec = task_lookup.find_imported(app, name)
    stored = _meta(name, message, origin, spec)
    if spec:
        data = spec.job_data(call.args, call.kwargs, stored)
    else:
        args, kwargs = _ANY_CALL.encode(call.args, call.kwargs)
        data = JobData(args, kwargs, meta=stored, scope=meta.scope_of(stored)).for_release_2()
    settings = JobSettings(
        name,
        aliases=(),
        queue=routing.queue_of(app, name, exchange, routing_key),
        priority=routing.priority_of(app, name, sent["priority"]),
        key_until="finished",
        run_at=_instant(app, headers.get("eta"), f"{name}: eta"),
        expires=_instant(app, headers.get("expires"), f"{name}: expires"),
    )
    return NewJob(settings, data._replace(task_id=task_id))


def _split_message(
    app: Celery, name: str, task_id: str, sent: dict[str, Any]
) -> tuple[Call, Message]:
    """The call as the job stores it, and the rest of the message."""
    headers = sent["headers"] | {"id": task_id}
    for key in ("argsrepr", "kwargsrepr"):
        headers[key] = headers.get(key) and one_line(headers[key], _LONGEST_REPR)
    body = sent["body"].encode() if isinstance(sent["body"], str) else sent["body"]
    if method := headers.pop("compression", None):
        body = compression.decompress(body, method)
    if len(body) > (limit := conf.config().max_payload):
        raise InvalidArguments(f"{name}: {payloads.too_large(limit).about('the message')}")
    call, kept_body = messages.store(app, body, sent["content_type"], sent["content_encoding"])
    message = Message(
        headers={k: v for k, v in without_nulls(headers).items() if v != _DEFAULTS.get(k)},
        properties={k: v for k, v in sent["properties"].items() if type(v) in {str, int}},
    )
    if kept_body:
        message["body"] = kept_body
    elif call.embed:
        message["embed"] = call.embed
    return call, message


def _meta(name: str, message: Message, origin: str | None, spec: HandlerSpec | None) -> str:
    """The job's `meta`: `origin`, the message, and a time limit that is not the task's own."""
    entries = meta.read(origin) | {"celery": dict(message)}
    entries.pop("timeout", None)
    hard_limit, *_ = message["headers"].get("timelimit") or [None]
    if hard_limit and not (spec and spec.options.timeout == hard_limit):
        entries["timeout"] = options.read({"timeout": hard_limit}).timeout or 0.0
    try:
        return payloads.encode(entries, conf.config().max_payload * 2)
    except payloads.Unstorable as error:
        raise InvalidArguments(f"{name}: {error.about('the message', skip=1)}") from None


def _instant(app: Celery, value: object, what: str) -> datetime | None:
    """As in Celery's worker, a naive time is in the app's time zone."""
    if not value:
        return None
    try:
        moment = maybe_make_aware(maybe_iso8601(value), app.timezone)
    except (TypeError, ValueError):
        raise InvalidOption(f"{what} must be a datetime, not {shown(value)}.") from None
    return options.instant(moment.astimezone(UTC), what)
