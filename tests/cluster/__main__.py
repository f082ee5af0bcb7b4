"""Workers on three hosts through failovers of PostgreSQL, and then a check of the database.

It needs root, and Debian's patroni, etcd-server, python3-etcd and iproute2.
"""

import argparse
import os
import shutil
import sys
from pathlib import Path

from tests.support.postgres import find_binaries

from . import sandbox
from .faults import FAULTS

PROGRAMS = ("patroni", "etcd", "ip", "unshare", "setpriv")


def parse():
    parser = argparse.ArgumentParser(prog="python -m tests.cluster", description=__doc__)
    parser.add_argument(
        "--fault", action="append", choices=FAULTS, help="only this fault; may be repeated"
    )
    parser.add_argument(
        "--lease", type=int, default=10, help="seconds; by default a failover outlasts every lease"
    )
    parser.add_argument(
        "--asynchronous",
        action="store_true",
        help="let commits not wait for the standby, and succeed only if lost jobs are found",
    )
    parser.add_argument("--logs", type=Path, help="copy each process's output to this directory")
    parser.add_argument("--time-limit", type=int, default=900, help="seconds for the whole run")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.fault = options.fault or (["split-primary"] if options.asynchronous else list(FAULTS))
    if sys.platform != "linux" or os.geteuid() != 0:
        parser.error("network namespaces need Linux and root")
    missing = [program for program in PROGRAMS if not shutil.which(program)]
    if missing := missing + ([] if find_binaries() else ["initdb"]):
        parser.error(f"not on PATH: {', '.join(missing)}")
    return options


def main():
    options = parse()
    if options.inside is None:
        command = [sys.executable, "-u", "-m", "tests.cluster", *sys.argv[1:], "--inside"]
        return sandbox.run(command, options.time_limit, options.logs)
    from .scenario import run

    problems = run(options.inside, options)
    for problem, count in problems.items():
        print(f"{problem}: {count}")
    if options.asynchronous:
        return 0 if problems["committed jobs that were lost"] else 1
    return 1 if any(problems.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
