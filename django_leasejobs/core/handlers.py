"""`@job`, and enqueuing."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Self, TypeVar, Unpack, overload

from asgiref.sync import sync_to_async
from django.db.models import DEFERRED

from django_leasejobs import conf, signals
from django_leasejobs.db import database, from_epoch
from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.store import insert
from django_leasejobs.store.insert import JobData, JobSettings
from django_leasejobs.values import payloads
from django_leasejobs.values.durations import Duration, to_seconds
from django_leasejobs.values.text import clean_key, clean_name, suggestion

from . import options, registry, tracing
from .arguments import Parameters
from .running_job import running
from .transactions import job_transaction

if TYPE_CHECKING:
    from django_leasejobs.models import Job

P = ParamSpec("P")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)


@dataclass(frozen=True, slots=True)
class Bound:
    """A job that is described and checked, but not enqueued."""

    handler: "Handler[..., Any]"
    content: JobData

    def enqueue(self) -> "Job":
        return self.handler._insert(self.handler._envelope, self.content)


class Handler(Generic[P, R_co]):
    """A function under `@job`. Calling it calls the function, here and now."""

    # A template would otherwise run it.
    do_not_call_in_templates = True

    def __init__(self, func: Callable[P, R_co], given: Mapping[str, Any]) -> None:
        functools.update_wrapper(self, func, updated=())
        self.func = func
        self.path = f"{func.__module__}.{func.__qualname__}"
        given = dict(given)
        try:
            self.name = clean_name(given.pop("name", self.path), "name")
            self._parameters = parameters = Parameters(self.name, self._signature())
            self.options = read = options.read(
                given, None if parameters.takes_any else parameters.named
            )
            self._key = parameters.renderer(read.key, "key")
            self._limit_by = parameters.renderer(read.limit_by, "limit_by")
        except InvalidOption as error:
            raise InvalidOption(f"{self.path}: {error}") from None
        self._limited = read.limited
        self._envelope = JobSettings(
            self.name, read.aliases, read.queue, read.priority, read.key_until
        )

    def _signature(self) -> inspect.Signature:
        """What a job's stored arguments must fit."""
        if inspect.isgeneratorfunction(self.func) or inspect.isasyncgenfunction(self.func):
            raise InvalidOption("a generator cannot be a handler, since a call would run nothing.")
        return inspect.signature(self.func)

    def __repr__(self) -> str:
        return f"<Handler {self.name}>"

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R_co:
        return self.func(*args, **kwargs)

    def enqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> "Job":
        """Store a job, in the caller's transaction if there is one.

        If its key is taken, return the job that holds it, with `duplicate` set.
        """
        return self._insert(self._envelope, self._content(args, kwargs, _origin()))

    async def aenqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> "Job":
        return await sync_to_async(lambda: self.enqueue(*args, **kwargs))()

    def enqueue_many(self, calls: Iterable[Mapping[str, Any]], /) -> int:
        """Store a job for each dict of keyword arguments, all or none. Return how many were new."""
        with job_transaction(database(), running.get()):
            return self._insert_many(self._envelope, self._contents(calls))[0]

    def bind(self, /, *args: P.args, **kwargs: P.kwargs) -> Bound:
        """Describe a job without enqueuing it."""
        return Bound(self, self._content(args, kwargs, _origin()))

    def using(
        self,
        *,
        run_at: datetime | None = None,
        delay: Duration | None = None,
        key: object = None,
        queue: str | None = None,
        priority: int | None = None,
    ) -> Self:
        """A variant of this handler that enqueues differently. `key` is taken as it is."""
        changes: dict[str, Any] = {}
        if run_at is not None and delay is not None:
            raise InvalidOption(f"{self.name}: give run_at or delay, not both.")
        if run_at is not None:
            changes |= {"run_at": options.instant(run_at, f"{self.name}: run_at"), "delay": 0.0}
        if delay is not None:
            changes |= {"run_at": None, "delay": to_seconds(delay, f"{self.name}: delay")}
        if queue is not None:
            changes["queue"] = clean_name(queue, f"{self.name}: queue")
        if priority is not None:
            changes["priority"] = options.priority(priority, f"{self.name}: priority")
        variant = copy.copy(self)
        variant._envelope = self._envelope._replace(**changes)
        if key is not None:
            fixed = clean_key(key, f"{self.name}: key")
            variant._key = lambda args, kwargs: fixed
        return variant

    def _limit_key(self, args: Sequence[object], kwargs: Mapping[str, object]) -> str:
        """The limit that a call counts against: the handler's name, then any `limit_by` value."""
        value = self._limit_by and self._limit_by(args, kwargs)
        return f"{self.name} {value}" if value else self.name

    def _content(
        self, args: Sequence[object], kwargs: dict[str, object], meta: str | None = None
    ) -> JobData:
        args_text, kwargs_text = self._parameters.encode(args, kwargs)
        key = self._key(args, kwargs) if self._key else None
        limit_key = self._limit_key(args, kwargs) if self._limited else None
        return JobData(args_text, kwargs_text, key, limit_key, meta)

    def _contents(self, calls: Iterable[Mapping[str, Any]]) -> Iterator[JobData]:
        meta = _origin()
        for number, call in enumerate(calls, 1):
            if type(call) is not dict and not isinstance(call, Mapping):
                raise InvalidArguments(
                    f"{self.name}: item {number} must be a dict of keyword arguments, "
                    f"not a {type(call).__name__}."
                )
            try:
                yield self._content((), call if type(call) is dict else dict(call), meta)
            except (InvalidArguments, InvalidOption) as error:
                raise type(error)(f"{error} This is item {number}; none was stored.") from None

    def _insert(self, envelope: JobSettings, content: JobData) -> "Job":
        from django_leasejobs.models import Job

        while isinstance(inserted := insert.insert(envelope, content), int):
            if holder := Job.objects.filter(pk=inserted).first():
                holder.duplicate = True
                return holder
        _announce(envelope, [inserted.id])
        return _as_model(envelope, content, inserted)

    def _insert_many(self, envelope: JobSettings, contents: Iterable[JobData]) -> tuple[int, int]:
        """Return how many jobs were new, and how many were duplicates."""
        ids: list[int] | None = [] if signals.job_enqueued.receivers else None
        counts = insert.insert_many(envelope, contents, ids)
        _announce(envelope, ids or [])
        return counts


def _origin() -> str | None:
    """A job's `meta`: the trace that it is enqueued from, if there is one."""
    carrier = tracing.carrier()
    return payloads.encode({"trace": carrier}, conf.config().max_payload) if carrier else None


def _announce(envelope: JobSettings, ids: list[int]) -> None:
    def send() -> None:
        for job_id in ids:
            info = signals.JobInfo(job_id, envelope.name, envelope.queue, 0)
            signals.send(signals.job_enqueued, info)

    if signals.job_enqueued.receivers:
        database().connection.on_commit(send)


def _as_model(envelope: JobSettings, content: JobData, inserted: insert.Inserted) -> "Job":
    """The new row, without reading it back. Django fetches any other column on first use."""
    from django_leasejobs.models import Job
    from django_leasejobs.models.fields import aware

    known = {
        "id": inserted.id,
        "name": envelope.name,
        "queue": envelope.queue,
        "state": inserted.state,
        "priority": envelope.priority,
        "args": payloads.decode(content.args),
        "kwargs": payloads.decode(content.kwargs),
        "batch_id": envelope.batch_id,
        "enqueued_at": aware(from_epoch(inserted.enqueued_at)),
        "run_at": aware(envelope.run_at or from_epoch(inserted.run_at)),
        "key": content.key,
        "attempts": 0,
        "failures": 0,
        "leased_by": "",
        **dict.fromkeys(("leased_until", "started_at", "finished_at", "result")),
    }
    values = [known.get(field.attname, DEFERRED) for field in Job._meta.concrete_fields]
    return Job.from_db(conf.alias(), (), values)


@overload
def job(func: Callable[P, R], /, **given: Unpack[options.JobOptions]) -> Handler[P, R]: ...
@overload
def job(**given: Unpack[options.JobOptions]) -> Callable[[Callable[P, R]], Handler[P, R]]: ...
def job(func: Callable[P, R] | None = None, /, **given: Any) -> Any:
    """Make a function a handler. Use it bare, or call it with options."""

    def declare(func: Callable[P, R]) -> Handler[P, R]:
        if not callable(func) or not hasattr(func, "__qualname__") or isinstance(func, Handler):
            raise InvalidOption(
                f"@job goes on a plain function, not {func!r:.60}. Its options are keywords."
            )
        handler = Handler(func, given)
        registry.register(handler)
        return handler

    return declare if func is None else declare(func)


def require(name: str) -> Handler[..., Any]:
    """The handler with this name or alias, or an error that says it is unknown."""
    if (handler := registry.find(name)) is None:
        hint = suggestion(name, registry.names())
        raise InvalidOption(f"No handler is named {name!r:.300}.{hint}")
    return handler
