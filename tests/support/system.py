"""What the tests need from the machine: programs, ports, and a user that is not root."""

import os
import pwd
import secrets
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

HOST = "127.0.0.1"
STRICT = os.environ.get("LEASEJOBS_TEST_STRICT", "") not in ("", "0")


def missing(what):
    """Skip the test for want of `what`, or fail it under LEASEJOBS_TEST_STRICT=1."""
    __tracebackhide__ = True
    if STRICT:
        pytest.fail(f"needs {what}, and LEASEJOBS_TEST_STRICT forbids skipping", pytrace=False)
    pytest.skip(f"needs {what}")


def require(program):
    """Return the path of `program`; without it, the test is skipped or fails as in `missing`."""
    __tracebackhide__ = True
    # Debian keeps servers in sbin, which is not on an ordinary user's PATH.
    path = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin"])
    return shutil.which(program, path=path) or missing(f"{program}, which is not installed")


def free_port():
    """A free port below the ephemeral range, so that no client takes it while a server is down."""
    while True:
        # Not `random`: every test process seeds it alike.
        port = 15000 + secrets.randbelow(15000)
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        return port


def unprivileged():
    """Arguments that make `subprocess` drop root, as PostgreSQL and PgBouncer insist."""
    if os.geteuid() != 0:
        return {}
    user = pwd.getpwnam("nobody")
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def server_directory(name):
    """A new directory that an `unprivileged` process owns. The caller removes it."""
    directory = Path(tempfile.mkdtemp(prefix=f"leasejobs-{name}-"))
    if owner := unprivileged():
        os.chown(directory, owner["user"], owner["group"])
    return directory
