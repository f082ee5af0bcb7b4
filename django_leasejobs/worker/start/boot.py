"""The script that a new interpreter starts with. It runs the coordinator's program again.

It imports nothing of Django's, since the program may have to patch or find Django first.
"""

import faulthandler
import os
import pickle
import runpy
import signal
import sys
import traceback
import types
from typing import Any

# Holds "process id:descriptor of the start-up data", until the child reaches `runjobs`.
VARIABLE = "LEASEJOBS_RUNNER"


def read_startup(fd: int) -> dict[str, Any]:
    startup: dict[str, Any] = pickle.loads(os.pread(fd, os.fstat(fd).st_size, 0))
    return startup


def set_signals(stacks: int) -> None:
    """Leave stopping to the coordinator, and let it see where this process is."""
    # A process manager may signal every process of the worker.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: None)
    # These work without the GIL, so they show a stack even for code that is stuck in C.
    faulthandler.enable(stacks)
    faulthandler.register(signal.SIGWINCH, stacks)


def _run(kind: str, target: str) -> None:
    if kind == "script":
        runpy.run_path(target, run_name="__main__")
    elif kind == "module":
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    else:
        module = sys.modules["__main__"] = types.ModuleType("__main__")
        exec(target, vars(module))


def _main(fd: int) -> None:
    startup = read_startup(fd)
    set_signals(startup["fds"]["stacks"])
    os.environ[VARIABLE] = f"{os.getpid()}:{fd}"
    program = startup["program"]
    sys.argv[:] = program["argv"]
    if not sys.flags.safe_path:
        sys.path[0] = program["first_path"]
    try:
        _run(program["kind"], program["target"])
    except SystemExit:
        if VARIABLE in os.environ:
            traceback.print_exc()
        raise
    sys.exit("The program ended without running its command, so this process has nothing to do.")


if __name__ == "__main__":
    _main(int(sys.argv[-1]))
