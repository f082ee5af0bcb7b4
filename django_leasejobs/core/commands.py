"""`command()`: a handler that runs a management command."""

import os
import shlex
from typing import Unpack

from django.apps import apps
from django.core.management import call_command, get_commands

from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.values.text import clean_name, shown, suggestion

from .handlers import Handler, job
from .options import JobOptions

# By the handler's name: its command line and its options, and the handler.
_declared: dict[str, tuple[object, Handler[[], None]]] = {}


def command(
    line: str, /, *args: str | float | os.PathLike[str], **options: Unpack[JobOptions]
) -> Handler[[], None]:
    """Declare a handler that runs `manage.py line args`. It is named "command." and the command.

    The handler takes no arguments, so whoever may enqueue it cannot change what it runs.
    """
    words = (*_split(line), *map(_word, args))
    if apps.apps_ready and words[0] not in (known := get_commands()):
        raise InvalidOption(
            f"There is no management command {shown(words[0])}.{suggestion(words[0], known)}"
        )
    name = options["name"] = clean_name(options.get("name", f"command.{words[0]}"), "name")
    if name not in _declared:
        _declared[name] = (words, options), _handler(words, options)
    declaration, handler = _declared[name]
    if declaration != (words, options):
        raise InvalidOption(f"{name} is declared twice, differently. Give one of them a name=.")
    return handler


def _handler(words: tuple[str, ...], options: JobOptions) -> Handler[[], None]:
    def run() -> None:
        try:
            call_command(*words)
        except SystemExit as stop:
            if stop.code not in (0, None):
                raise

    run.__name__, run.__qualname__ = words[0], f"command({words[0]!r})"
    return job(run, **options)


def _split(line: object) -> list[str]:
    try:
        if isinstance(line, str) and (words := shlex.split(line)):
            return words
    except ValueError as error:
        raise InvalidOption(f"command() cannot read {shown(line)}: {error}.") from None
    raise InvalidOption(f"command() takes the name of a management command, not {shown(line)}.")


def _word(given: object) -> str:
    if isinstance(given, bool) or not isinstance(given, str | int | float | os.PathLike):
        raise InvalidOption(
            f'command() takes words of a command line, such as "--days", 30, not {shown(given)}.'
        )
    return os.fsdecode(given) if isinstance(given, os.PathLike) else str(given)
