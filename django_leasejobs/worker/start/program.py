"""How this Python process was started: its flags, its script or module, and where."""

import os
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

# Python's short options may be joined, as in `-uWerror`. Only the last can take a value.
_OPTIONS = re.compile(r"-(?P<plain>[^cmWX]*)(?P<last>[cmWX]?)(?P<value>.*)", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class Program:
    flags: list[str]
    kind: Literal["script", "module", "code"]
    # The script's path as it was typed, the module's name, or the code.
    target: str
    arguments: list[str]


def parse(command_line: list[str]) -> Program | None:
    """Read a command line such as `sys.orig_argv`. None if the code came from standard input."""
    flags: list[str] = []
    words = iter(command_line[1:])
    for word in words:
        if word == "-":
            break
        if word == "--check-hash-based-pycs":
            flags += [word, next(words)]
        elif word == "--" or not (options := _OPTIONS.fullmatch(word)):
            script = next(words, "") if word == "--" else word
            return Program(flags=flags, kind="script", target=script, arguments=list(words))
        else:
            flags += [f"-{letter}" for letter in options["plain"] if letter != "i"]
            if last := options["last"]:
                value = options["value"] or next(words)
                if last in "cm":
                    kind: Literal["module", "code"] = "module" if last == "m" else "code"
                    return Program(flags=flags, kind=kind, target=value, arguments=list(words))
                flags += [f"-{last}", value]
    return None


def first_directory(program: Program) -> str | None:
    """The working directory that the process began in, or None if the program has hidden it."""
    file: str = getattr(sys.modules["__main__"], "__file__", None) or ""
    if program.kind == "script" and file.endswith(f"/{program.target}"):
        return file.removesuffix(program.target)  # Python joined the two as it started.
    directory = str(Path.cwd())
    if program.kind == "module" and not sys.flags.safe_path and directory not in sys.path:
        return None
    source = Path(file).read_bytes() if Path(file).is_file() else os.fsencode(program.target)
    return None if b"chdir" in source else directory


def first_environment() -> dict[str, str]:
    """The environment that the process began with, or today's where the system does not tell."""
    with suppress(OSError, ValueError):  # A new process title overwrites it.
        entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")[:-1]
        return dict(entry.split("=", 1) for entry in entries)
    return dict(os.environ)
