"""One month's billing, in which everything goes wrong that can."""

import time
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

from django.core.management import CommandError
from django.db.models import Count, Q

from django_leasejobs import actions, batches
from django_leasejobs.models import Batch, DeadLetter, Failure, Job, Schedule
from django_leasejobs.workflows import send
from invoicing import jobs, mailer
from invoicing.models import Account, Invoice, Mail

from .screen import Screen
from .worker import LEASE, WorkerProcess

_T = TypeVar("_T")

ACCOUNTS = 200
POISON, SLOW = 42, 90
PAYS, NEVER_PAYS = 7, 8
_DEBT_SECONDS = 8
_PATIENCE = 90


def _account(number: int) -> int:
    return int(Account.objects.get(name=f"Customer {number}").pk)


class Story:
    def __init__(self, screen: Screen) -> None:
        self.screen = screen
        self.period = ""
        self._most_running = 0

    def tell(self) -> None:
        self._open_accounts()
        with WorkerProcess() as self._worker:
            self._chase_debts()
            self._start_billing()
            self._enqueue_again()
            self._kill_the_worker()
        self._receive_payment()
        with WorkerProcess() as self._worker:
            self._carry_on()
            self._repair()
            self._close_debts()
        self._count()

    def _open_accounts(self) -> None:
        self.screen.step(f"Open {ACCOUNTS} accounts")
        countries = list(jobs.VAT_PERCENT)
        Account.objects.bulk_create(
            Account(
                name=f"Customer {n}",
                email=f"customer{n}@{mailer.SLOW_DOMAIN if n == SLOW else 'example.com'}",
                country="UK" if n == POISON else countries[n % len(countries)],
                monthly_fee=19 + 10 * (n % 5),
            )
            for n in range(1, ACCOUNTS + 1)
        )
        self.screen.say(
            f"Customer {POISON} is poison: its country is 'UK', which the VAT table calls 'GB'. "
            "The mailer is flaky: it refuses some messages, and sends others without saying so."
        )

    def _chase_debts(self) -> None:
        self.screen.step("Start a worker, and a dunning workflow for each of two old debts")
        soon = timedelta(seconds=_DEBT_SECONDS)
        self._debts = {
            PAYS: jobs.collect_debt.enqueue(_account(PAYS)),
            NEVER_PAYS: jobs.collect_debt.enqueue(_account(NEVER_PAYS), patience=soon),
        }
        reminded = Job.objects.filter(name=jobs.collect_debt.name, state__in=("waiting", "done"))
        self._until(lambda: reminded.count() == len(self._debts))
        self.screen.say(
            f"Each has sent its reminder, and waits for the payment: Customer {PAYS}'s for two "
            f"weeks, and Customer {NEVER_PAYS}'s for {_DEBT_SECONDS} s."
        )

    def _start_billing(self) -> None:
        self.screen.step("Run the schedule monthly-billing now")
        actions.run_schedule(self._until(Schedule.objects.filter(name="monthly-billing").first))
        self.period = self._result_of(jobs.start_billing.name)
        self.screen.say(
            f"It made a batch of {Batch.objects.get().total} invoice jobs for {self.period}, "
            f"of which at most {jobs.MAILER_CONNECTIONS} may run at once."
        )

    def _enqueue_again(self) -> None:
        self.screen.step("Enqueue every invoice a second time")
        accounts = list(Account.objects.values_list("pk", flat=True))
        new = jobs.send_invoice.enqueue_many(
            {"account": pk, "period": self.period} for pk in accounts
        )
        self.screen.say(f"{new} new jobs, {len(accounts) - new} duplicates: their keys were taken.")

    def _kill_the_worker(self) -> None:
        self.screen.step("Kill the worker in mid-job")
        hanging = Mail.objects.filter(to__endswith=mailer.SLOW_DOMAIN, delivered=True)
        self._until(hanging.exists, bar=True)
        self._worker.kill()
        held = Job.objects.filter(state="leased").count()
        self.screen.say(
            f"SIGKILL to pid {self._worker.pid}, with {held} of the jobs leased. The one for "
            f"Customer {SLOW} had written its invoice and sent its mail, but was not yet done."
        )

    def _receive_payment(self) -> None:
        self.screen.step(f"Customer {PAYS} pays while no worker is alive")
        send(event := f"paid:{_account(PAYS)}", "EUR 49")
        self.screen.say(f"The event {event} is stored, as the bank's webhook would store it.")

    def _carry_on(self) -> None:
        self.screen.step(f"Start another worker, which takes over when the {LEASE} s leases expire")
        subject = self._result_of(jobs.report_problems.name, bar=True)
        self.screen.say(f'on_finish told finance: "{subject}"')

    def _repair(self) -> None:
        self.screen.step("Repair the account, and replay its dead letter")
        for letter in DeadLetter.objects.open():
            self.screen.say(
                f"Job #{letter.job_id} died after {letter.job.failures} attempts, "
                f"in {letter.frame}: {letter.error}"
            )
        Account.objects.filter(country="UK").update(country="GB")
        self.screen.say(
            f"Country set to 'GB'; {actions.replay(DeadLetter.objects.open())} replayed."
        )
        subject = self._result_of(jobs.report_revenue.name, bar=True)
        self.screen.say(f'on_success told finance: "{subject}"')

    def _close_debts(self) -> None:
        self.screen.step("See how the dunning workflows went on under the new worker")
        for number, debt in self._debts.items():
            done = self._until(Job.objects.filter(pk=debt.pk, state="done").first)
            self.screen.say(f'Customer {number}\'s workflow, job #{debt.pk}: "{done.result}"')

    def _count(self) -> None:
        self.screen.step("Count, from the database")
        accounts = Account.objects.annotate(billed=Count("invoices"))
        delivered = Mail.objects.filter(~Q(to=jobs.FINANCE), delivered=True)
        reminders = delivered.filter(subject=jobs.REMINDER).count()
        mailed = delivered.exclude(subject=jobs.REMINDER).values("to").annotate(mails=Count("pk"))
        for label, value in {
            "failed attempts": Failure.objects.filter(kind="raised").count(),
            "attempts lost with their worker": Failure.objects.exclude(kind="raised").count(),
            "most jobs seen running at once": self._most_running,
            "accounts": (total := accounts.count()),
            "invoices": Invoice.objects.count(),
            "accounts with exactly one invoice": (billed := accounts.filter(billed=1).count()),
            "accounts with exactly one mail": (told := mailed.filter(mails=1).count()),
            "reminders of the two debts": reminders,
            "open dead letters": DeadLetter.objects.open().count(),
        }.items():
            self.screen.row(label, f"{value:>4}")
        if not billed == told == total == ACCOUNTS:
            raise CommandError("Some accounts were not billed exactly once.")
        if reminders != len(self._debts):
            raise CommandError("Some debtors were not reminded exactly once.")
        self.screen.verdict(f"Every one of the {total} accounts has exactly one invoice.")

    def _result_of(self, handler: str, *, bar: bool = False) -> str:
        done = Job.objects.filter(name=handler, state="done").order_by("pk")
        return str(self._until(done.first, bar=bar).result)

    def _until(self, found: Callable[[], _T | None], *, bar: bool = False) -> _T:
        deadline = time.monotonic() + _PATIENCE
        running = Job.objects.filter(state="leased", name=jobs.send_invoice.name)
        while True:
            value = found()
            self._most_running = max(self._most_running, running.count())
            for counts in batches.counts(Batch.objects.all() if bar else []).values():
                self.screen.progress(counts)
            if value:
                return value
            if not self._worker.alive or time.monotonic() > deadline:
                problem = "is getting nowhere" if self._worker.alive else "has ended"
                raise CommandError(f"The worker {problem}. Its log:\n{self._worker.log_tail()}")
            time.sleep(0.05)
