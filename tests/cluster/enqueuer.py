"""Stands for a web process. It prints each job's label, and what it was told of the commit."""

import itertools
import time

import django
from django.db import Error, connection, transaction

PAUSE = 0.25


def main():
    django.setup()
    from tests.testapp.jobs import chaos

    from . import jobs

    handlers = [
        *(jobs.fragile_credit, chaos.credit_once, jobs.awaited_credit),
        *(jobs.fragile_credit, chaos.limited_credit),
    ]
    for number in itertools.count():
        if (jobs.DIRECTORY / "stop-enqueuing").exists():
            return
        label, rolls_back = f"{jobs.HOST}-{number}", number % 9 == 0
        try:
            with transaction.atomic():
                handlers[number % len(handlers)].enqueue(label, 0.2)
                transaction.set_rollback(rolls_back)
        except Error:
            connection.close()
            print("unknown", label)
        else:
            print("rolled-back" if rolls_back else "committed", label)
        time.sleep(PAUSE)


if __name__ == "__main__":
    main()
