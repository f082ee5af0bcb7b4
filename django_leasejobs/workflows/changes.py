"""Refusing a replay whose calls do not fit the records, rather than give it a wrong result."""

from typing import NoReturn

from django_leasejobs.core.call_secrets import call_secrets
from django_leasejobs.exceptions import WorkflowChanged
from django_leasejobs.store.steps import StepRecord
from django_leasejobs.values import payloads

from .journal import Journal
from .registry import StepSpec

ADVICE = (
    "The code has changed, or the handler does not do the same each time. Mend that and replay "
    "the job, or replay it from that step to run it again."
)


def check_arguments(
    journal: Journal, spec: StepSpec, record: StepRecord, args: str, kwargs: str
) -> None:
    """Positional, keyword and default arguments are alike."""
    recorded = _by_name(spec, record.args or "[]", record.kwargs or "{}")
    if recorded != (given := _by_name(spec, args, kwargs)):
        secrets = call_secrets("", [], recorded) | call_secrets("", [], given)
        calls = (secrets.mask(_written(call)) for call in (recorded, given))
        journal.refuse(
            "{} is on record with ({:.300}), and is now called with ({:.300}). {}".format(
                record.identity.label, *calls, ADVICE
            ),
            WorkflowChanged,
        )


def _by_name(spec: StepSpec, args_text: str, kwargs_text: str) -> dict[str, object]:
    args, kwargs = payloads.decode(args_text), payloads.decode(kwargs_text)
    call = spec.parameters.name_arguments(args, kwargs)
    return call.by_name() if call else {"*args": args, **kwargs}


def _written(call: dict[str, object]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in call.items())


def refuse_twin(journal: Journal, name: str) -> NoReturn:
    journal.refuse(
        f"two tasks call {name} with the same arguments, so a replay could not tell whose record "
        "is whose. Pass something that tells the calls apart."
    )
