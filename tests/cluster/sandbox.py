"""Namespaces for the whole run, so that the kernel removes all that it made, however it ends."""

import shutil
import signal
import subprocess
import sys

from tests.support.system import server_directory
from tests.support.waiting import wait_for
from tests.support.workers import ROOT

_UNSHARE = [
    *("setpriv", "--pdeathsig=KILL"),
    *("unshare", "--net", "--ipc", "--mount", "--pid", "--mount-proc", "--fork", "--kill-child"),
]
# The names of the hosts' namespaces are in /run, and a killed server leaves files in /dev/shm.
# The shell stays as process 1, which has to reap the orphans of a killed host.
_INIT = 'mount -t tmpfs run /run && mount -t tmpfs shm /dev/shm && "$@"; exit $?'


def run(command, time_limit, logs):
    """Run `command` with a scratch directory as its last argument, and return its exit status."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    directory = server_directory("cluster")
    process = subprocess.Popen(
        [*_UNSHARE, "sh", "-c", _INIT, "init", *command, directory],
        cwd=ROOT,
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        return process.wait(time_limit)
    except subprocess.TimeoutExpired:
        print(f"The run did not end within {time_limit} s.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        process.kill()
        process.wait()
        if logs:
            logs.mkdir(parents=True, exist_ok=True)
            for log in directory.glob("*.log"):
                shutil.copy(log, logs)
        # A process that is being killed can still write a file.
        wait_for(lambda: shutil.rmtree(directory, ignore_errors=True) or not directory.exists())
