"""A handler as the package itself uses it. Projects see it through `Handler`."""

import copy
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Self

from asgiref.sync import iscoroutinefunction

from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.store.insert import JobData, JobSettings
from django_leasejobs.values import payloads
from django_leasejobs.values.durations import to_seconds
from django_leasejobs.values.scopes import scoped
from django_leasejobs.values.text import clean_key, clean_name

from . import options, timing_options
from .arguments import Parameters
from .declaration import Declaration
from .keys import KeyFunction, in_context, key_function
from .meta import Meta, has_captured, scope_of
from .running_job import OwnSignals
from .signatures import Accepted, accepted_by, exactly, signature_of

METHOD = "Make it a function or a @staticmethod, and pass it a primary key."


class HandlerSpec:
    """A function with its checked options, and how a call of it becomes a job's row.

    Another kind of handler, such as a django.tasks task, is a subclass.
    """

    # Only `@job` sets these: where it was used, and the `Handler` that it returned.
    declaration: Declaration | None = None
    handler: object = None
    # Whether its arguments are plain JSON, with no dates, decimals or UUIDs.
    json_only = False
    own_signals: OwnSignals | None = None

    def __init__(self, func: Callable[..., Any], given: Mapping[str, Any]) -> None:
        self.func = func
        named = func if hasattr(func, "__qualname__") else type(func)
        self.module: str = getattr(named, "__module__", None) or "builtins"
        self.qualname: str = named.__qualname__
        self.path = f"{self.module}.{self.qualname}"
        given = dict(given)
        try:
            self.name = clean_name(given.pop("name", self.path), "name")
            accepted = self.accepted()
            self.receiver = _receiver(self.qualname, accepted.signature)
            advice = f" It is a method. {METHOD}" if self.receiver else ""
            self.parameters = parameters = Parameters(self.name, accepted, advice)
            self.options = checked = replace(options.read(given), is_async=_is_async(func))
            declared = Parameters(self.name, exactly(signature_of(func)))
            self.key_function = key_function(checked.key, "key", parameters, declared)
            self.limit_function = key_function(checked.limit_by, "limit_by", parameters, declared)
            self.line_function = key_function(
                checked.ordered_by, "ordered_by", parameters, declared
            )
            self.fair_function = key_function(checked.fair_by, "fair_by", parameters, declared)
        except InvalidOption as error:
            raise InvalidOption(f"{self.path}: {error}") from None
        self.limited = checked.limited
        self.settings = JobSettings(
            self.name,
            aliases=checked.aliases,
            queue=checked.queue,
            priority=checked.priority,
            key_until=checked.key_until,
            expires=checked.expires,
            debounce=checked.debounce,
            debounce_max=checked.debounce_max,
            on_dead=checked.on_dead.stored if checked.on_dead else None,
        )

    def accepted(self) -> Accepted:
        """The calls that a job may store."""
        if inspect.isgeneratorfunction(self.func) or inspect.isasyncgenfunction(self.func):
            raise InvalidOption("a generator cannot be a handler, since a call would run nothing.")
        return accepted_by(self.func)

    def replace(self, **attributes: object) -> Self:
        """Return a copy with other `settings`, or with other functions, such as `key_function`."""
        changed = copy.copy(self)
        vars(changed).update(attributes)
        return changed

    def outside_context(self, origin: Meta) -> Self:
        """A copy that makes the row of a job with this `meta`, where its middleware is not active.

        A `limit_by` function may need the middleware, so the worker calls it and corrects the
        limit. No worker can correct a key, a line or a turn, so those functions get the job's
        context variables here, and raise if that does not give the job's scope.
        """

        def restored(option: str, function: KeyFunction | None) -> KeyFunction | None:
            if function and callable(getattr(self.options, option)):
                return in_context(function, origin, f"{self.name}: {option}")
            return function

        return self.replace(
            limit_function=None if callable(self.options.limit_by) else self.limit_function,
            key_function=restored("key", self.key_function),
            line_function=restored("ordered_by", self.line_function),
            fair_function=restored("fair_by", self.fair_function),
        )

    def using(
        self,
        *,
        run_at: object,
        queue: object,
        priority: object,
        delay: object = None,
        key: object = None,
        expires: object = None,
    ) -> Self:
        """Check the arguments of `Handler.using`, and return a copy that has them."""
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
        if isinstance(expires, datetime):
            changes["expires"] = options.instant(expires, f"{self.name}: expires")
        elif expires is not None:
            debounce = self.options.debounce
            changes["expires"] = timing_options.expiry(expires, f"{self.name}: expires", debounce)
        spec = self.replace(settings=self.settings._replace(**changes))
        if key is not None:
            fixed = clean_key(key, f"{self.name}: key")
            spec.key_function = lambda args, kwargs: fixed
        return spec

    def limit_key(
        self, args: Sequence[object], kwargs: Mapping[str, object], scope: str | None
    ) -> str:
        """The limit that a call counts against: the handler's name, then any `limit_by` value."""
        value = self.limit_function and self.limit_function(args, kwargs)
        return f"{self.name} {scoped(scope, value)}" if value else self.name

    def job_data(
        self, args: Sequence[object], kwargs: dict[str, object], meta: str | None = None
    ) -> JobData:
        """Check a call, and return it as it is stored."""
        args_text, kwargs_text = self.parameters.encode(args, kwargs)
        key = self.key_function(args, kwargs) if self.key_function else None
        scope = scope_of(meta) if meta else None
        if self.settings.needs_release_2 or (meta and has_captured(meta)):
            kwargs_text = payloads.for_release_2(kwargs_text)
        limit_key = self.limit_key(args, kwargs, scope) if self.limited else None
        data = JobData(args_text, kwargs_text, key and scoped(scope, key), limit_key, meta, scope)
        if self.fair_function:
            data = data._replace(fair_value=self.fair_function(args, kwargs))
        if self.line_function and (line := self.line_function(args, kwargs)):
            data = data._replace(line=scoped(scope, line)).for_release_2()
        return data

    def many_job_data(
        self, calls: Iterable[Mapping[str, Any]], meta: str | None
    ) -> Iterator[JobData]:
        """`job_data` for each dict of keyword arguments. An error names the item."""
        for number, call in enumerate(calls, 1):
            if type(call) is not dict and not isinstance(call, Mapping):
                raise InvalidArguments(
                    f"{self.name}: item {number} must be a dict of keyword arguments, "
                    f"not a {type(call).__name__}."
                )
            try:
                yield self.job_data((), call if type(call) is dict else dict(call), meta)
            except (InvalidArguments, InvalidOption) as error:
                raise type(error)(f"{error} This is item {number}; none was stored.") from None


def _is_async(func: Callable[..., Any]) -> bool:
    return iscoroutinefunction(func) or iscoroutinefunction(type(func).__call__)


def _receiver(qualname: str, signature: inspect.Signature) -> str | None:
    """For a function in a class body, "self" or "cls" if that is its first parameter."""
    owner, first = qualname.rpartition(".")[0], next(iter(signature.parameters), None)
    in_class = owner and not owner.endswith("<locals>")
    return first if in_class and first in {"self", "cls"} else None
