"""A worker's autocommit, simulated with savepoints inside a test's transaction.

Django is told that no transaction is open, so that on_commit hooks, durable blocks and errors
behave as they do in a worker. What it would commit stays in the test's transaction.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

# Set for the length of a real transaction, so a simulated one must reset them.
_LOCAL_SETTINGS = ("idle_in_transaction_session_timeout", "application_name")


@contextmanager
def autocommit() -> Iterator[None]:
    with ExitStack() as stack:
        for connection in _in_transactions():
            stack.enter_context(_FakeAutocommit(connection).applied())
        yield


def _in_transactions() -> list[BaseDatabaseWrapper]:
    return [each for each in connections.all(initialized_only=True) if each.in_atomic_block]


def roll_back_what_is_open() -> list[str]:
    """End the transactions that a handler did not. Return their aliases."""
    left_open = _in_transactions()
    for connection in left_open:
        while connection.atomic_blocks:
            connection.atomic_blocks[-1].__exit__(RuntimeError, RuntimeError(), None)
    return [connection.alias for connection in left_open]


class _FakeAutocommit:
    def __init__(self, connection: BaseDatabaseWrapper) -> None:
        self._connection = connection
        self._postgres = connection.vendor == "postgresql"
        self._open = False

    @contextmanager
    def applied(self) -> Iterator[None]:
        self._connection.validate_no_broken_transaction()
        fakes = {
            "autocommit": True,
            "in_atomic_block": False,
            "commit_on_exit": True,
            "needs_rollback": False,
            "atomic_blocks": [],
            "savepoint_ids": [],
            "run_on_commit": [],
            "_start_transaction_under_autocommit": self._begin,
            "_set_autocommit": lambda on: self._commit() if on else self._begin(),
            "_commit": self._commit,
            "_rollback": self._rollback,
            "close": lambda: None,
        }
        state = vars(self._connection)
        real = {name: state[name] for name in fakes if name in state}
        state.update(fakes)
        try:
            with self._connection.execute_wrapper(self._execute):
                yield
        finally:
            for name in fakes:
                del state[name]
            state.update(real)
            self._rollback()

    def _send(self, *statements: str) -> None:
        # Past Django's cursor, so that assertNumQueries does not count them.
        with self._connection.wrap_database_errors:
            for statement in statements:
                self._connection.connection.execute(statement)

    def _begin(self) -> None:
        if not self._open:
            self._send("SAVEPOINT leasejobs_transaction")
            self._open = True

    def _commit(self) -> None:
        if self._postgres and self._connection.connection.info.transaction_status.name == "INERROR":
            self._rollback()  # As COMMIT does.
        if self._open:
            self._send("RELEASE leasejobs_transaction")
            self._open = False
            if self._postgres:
                self._send(";".join(f"SET LOCAL {name} TO DEFAULT" for name in _LOCAL_SETTINGS))

    def _rollback(self) -> None:
        if self._open:
            self._open = False
            self._send("ROLLBACK TO leasejobs_transaction", "RELEASE leasejobs_transaction")

    def _execute(self, execute: Callable[..., Any], *call: Any) -> Any:
        if not self._connection.autocommit:
            self._begin()
        if self._open or not self._postgres:
            return execute(*call)
        # On PostgreSQL one failed statement would otherwise spoil the whole transaction.
        self._send("SAVEPOINT leasejobs_statement")
        try:
            return execute(*call)
        except BaseException:
            self._send("ROLLBACK TO leasejobs_statement")
            raise
        finally:
            self._send("RELEASE leasejobs_statement")
