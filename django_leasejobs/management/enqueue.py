"""`leasejobs enqueue`: store one job, from a handler's name and typed arguments."""

from argparse import ArgumentParser
from typing import Any

from django.core.management.base import OutputWrapper

from django_leasejobs.core import typed_calls
from django_leasejobs.core.handlers import Handler
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.monitoring import queue_names
from django_leasejobs.values.typed_text import read_literal

from .argument_types import seconds
from .output import safe_line


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME", help="a handler's name or alias, or a task's dotted path")
    add("words", nargs="*", default=[], metavar="ARG", help="such as 4, 2027-01 or account=4")
    add("--kwargs", default="", metavar="JSON", help="""keyword arguments: '{"account": 4}'""")
    add("--queue", metavar="NAME", help="in place of the handler's")
    add("--priority", type=int, metavar="N", help="in place of the handler's")
    add("--delay", type=seconds, metavar="DURATION", help="such as 10m")


def enqueue(options: dict[str, Any], out: OutputWrapper) -> None:
    spec = typed_calls.find_handler(options["name"])
    queue = options["queue"] and queue_names.meant(options["queue"].strip())
    handler: Handler[..., Any] = Handler(spec).using(
        queue=queue, priority=options["priority"], delay=options["delay"]
    )
    args, kwargs = typed_calls.from_words(spec, options["words"], _keywords(options["kwargs"]))
    job = handler.enqueue(*args, **kwargs)
    if job.duplicate and spec.options.debounce is None:
        out.write(safe_line(f"Nothing was enqueued: {job} ({job.state}) holds the same key."))
        return
    # The reprs show the type that each word was read as.
    call = ", ".join([*map(repr, args), *(f"{name}={value!r}" for name, value in kwargs.items())])
    verb = "Merged into" if job.duplicate else "Enqueued"
    out.write(safe_line(f"{verb} #{job.pk} in “{job.queue}”: {job.name}({call})"))


def _keywords(text: str) -> dict[str, object]:
    example = """Write an object between single quotes, such as '{"account": 4}'."""
    try:
        keywords = read_literal(text) if text.strip() else {}
    except ValueError as error:
        raise InvalidOption(f"--kwargs {error} {example}") from None
    if not isinstance(keywords, dict) or not all(isinstance(name, str) for name in keywords):
        raise InvalidOption(f"--kwargs must give names their values. {example}")
    return keywords
