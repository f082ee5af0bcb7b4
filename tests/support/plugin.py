"""Chooses the tests' database, which must happen before pytest-django reads the settings.

LEASEJOBS_TEST_POSTGRES   a server's URL, or "none" for SQLite. When it is not set, a throwaway
                          server is started, or SQLite serves if PostgreSQL is not installed.
LEASEJOBS_TEST_POSTGRES_BIN   the directory of `initdb` and `postgres`, if it is an unusual one.
LEASEJOBS_TEST_STRICT=1   a missing program is a failure, not a reason to skip.
"""

import os
import signal
from collections import Counter

import pytest

from .postgres import Server, find_binaries
from .system import STRICT

_CHOICE = "LEASEJOBS_TEST_POSTGRES"
_HOW = f"Install PostgreSQL and leave {_CHOICE} unset, or set it to a server's URL."


def on_postgres():
    return os.environ[_CHOICE] != "none"


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config):
    # The choice is left in the environment, where the settings and xdist's processes find it.
    os.environ[_CHOICE] = _given() or _throwaway(early_config)


def _given():
    given = os.environ.get(_CHOICE, "").strip()
    if given.lower() == "none":
        return "none"
    if given and not given.startswith(("postgresql://", "postgres://")):
        raise pytest.UsageError(f'{_CHOICE} must be a postgresql:// URL, or "none" for SQLite.')
    return given


def _throwaway(config):
    if find_binaries():
        server = Server().__enter__()
        config.add_cleanup(server.__exit__)
        return server.url
    if chosen := os.environ.get(f"{_CHOICE}_BIN"):
        raise pytest.UsageError(f"{_CHOICE}_BIN is {chosen}, which lacks initdb or postgres.")
    if STRICT:
        raise pytest.UsageError(f"LEASEJOBS_TEST_STRICT is set and there is no PostgreSQL. {_HOW}")
    return "none"


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would every process that the tests start.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_report_header():
    return f"database: {'PostgreSQL' if on_postgres() else 'SQLite'}"


def pytest_collection_modifyitems(items):
    if not on_postgres():
        for item in items:
            if item.get_closest_marker("postgres"):
                item.add_marker(pytest.mark.skip(reason="needs PostgreSQL"))


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    loud = {"yellow": True, "bold": True}
    if not on_postgres():
        terminalreporter.section("RAN ON SQLITE: POSTGRESQL WAS NOT TESTED", "!", **loud)
        terminalreporter.line(_HOW)
    elif skipped:
        terminalreporter.section("SOME TESTS WERE SKIPPED", "!", **loud)
    reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped)
    for reason, count in reasons.most_common():
        terminalreporter.line(f"{count} skipped: {reason}")
