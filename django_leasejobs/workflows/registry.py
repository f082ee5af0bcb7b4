"""The steps that this process has declared, by name and by alias."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from asgiref.sync import iscoroutinefunction

from django_leasejobs.core import options
from django_leasejobs.core.arguments import Parameters
from django_leasejobs.core.handler_spec import HandlerSpec
from django_leasejobs.exceptions import InvalidOption

_RETRY_OPTIONS = {"max_attempts", "backoff", "retry_on", "give_up_on"}


class StepSpec:
    """A step's function and its checked options, which are written like a handler's."""

    undo: "StepSpec | None" = None

    def __init__(self, function: Callable[..., Any], given: Mapping[str, Any]) -> None:
        checked = HandlerSpec(function, given)
        self.function, self.is_async = function, iscoroutinefunction(function)
        self.name, self.path, self.module = checked.name, checked.path, checked.module
        self.names = (checked.name, *checked.options.aliases)
        self.parameters: Parameters = checked.parameters
        self.key_function, self.atomic = checked.key_function, checked.options.atomic
        self.retry_options = {
            name: getattr(checked.options, name) for name in _RETRY_OPTIONS & given.keys()
        }

    def options_within(self, of_job: options.Options) -> options.Options:
        """The step's own rules for retrying, and the job's where it has none."""
        return replace(of_job, **self.retry_options)


_steps: dict[str, StepSpec] = {}


def register(spec: StepSpec) -> None:
    for name in spec.names:
        if (other := _steps.get(name)) and other.path != spec.path:
            raise InvalidOption(
                f"{spec.path} and {other.path} are both the step {name!r}, so one would get the "
                "other's records. Give each a name of its own."
            )
    _steps.update(dict.fromkeys(spec.names, spec))


def find(name: str) -> StepSpec | None:
    return _steps.get(name)
