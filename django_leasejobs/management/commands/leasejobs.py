import json
import time
from argparse import SUPPRESS, ArgumentParser
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.core.serializers.json import DjangoJSONEncoder
from django.db import InterfaceError, OperationalError, ProgrammingError

from django_leasejobs import actions, monitoring
from django_leasejobs.batches import outlook
from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.management import (
    cancel,
    celery_app,
    enqueue,
    output,
    replay,
    task_ids,
    workflows,
)
from django_leasejobs.management.argument_types import job_id, seconds
from django_leasejobs.management.commands import runjobs
from django_leasejobs.models import DeadLetter, Job, Queue
from django_leasejobs.monitoring import probes, verification
from django_leasejobs.monitoring.health_report import CHECKS, read_checks
from django_leasejobs.monitoring.queue_names import in_use, meant, warnings
from django_leasejobs.values.text import read_queues, suggestion
from django_leasejobs.values.typed_names import queue_meant

_Options = dict[str, Any]

_STATUS_TIMEOUT = 15.0
_MIN_WATCH = 0.5
_ONLY_WARNINGS = ("dead_letters", "step")
_CLEAR_SCREEN = "\x1b[H\x1b[2J"


class _WithoutDefaults(BaseCommand):
    """A subcommand's default would overwrite an option that was given before the subcommand."""

    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        text = "Skip system checks."
        self.add_base_argument(parser, "--skip-checks", action="store_true", help=text)

    def add_base_argument(self, parser: ArgumentParser, *args: Any, **kwargs: Any) -> None:
        parser.add_argument(*args, **kwargs).default = SUPPRESS


class Command(BaseCommand):
    help = "Run, watch and mend the job queues."

    def add_arguments(self, parser: ArgumentParser) -> None:
        subparsers = parser.add_subparsers(dest="subcommand", required=True, metavar="SUBCOMMAND")
        # Django's own options, so that they may also follow the subcommand.
        # django-configurations replaces create_parser with one that takes no keywords.
        common = _WithoutDefaults().create_parser("", "")

        def subcommand(name: str, text: str, *, has_json: bool = False) -> ArgumentParser:
            added = subparsers.add_parser(
                name, help=text, description=text, parents=[common], add_help=False
            )
            if has_json:
                added.add_argument("--json", action="store_true", help="write JSON")
            return added

        runjobs.Command().add_arguments(subcommand("run", "Run a worker, as runjobs does."))
        status = subcommand("status", "Show queues, workers and running jobs.", has_json=True)
        add, text = status.add_argument, "show it again and again (2)"
        add("--watch", nargs="?", type=seconds, const=2.0, metavar="SECONDS", help=text)
        health = subcommand("health", "Exit with 1 unless work is getting done.", has_json=True)
        health.add_argument("--queue", action="append", default=[], help="only these queues")
        checks = ", ".join(CHECKS)
        health.add_argument("--check", action="append", default=[], help=f"only these: {checks}")
        why = subcommand("why", "Say why a job is not running.", has_json=True)
        why.add_argument("id", type=job_id, metavar="ID")
        enqueue.add_arguments(subcommand("enqueue", "Enqueue a job."))
        cancel.add_arguments(subcommand("cancel", "Cancel jobs, and undo workflows."))
        replay.add_arguments(subcommand("replay", "Let dead jobs run again."))
        replay.add_ids(subcommand("discard", "Close dead letters without running them."), "+")
        workflows.add_steps_arguments(subcommand("steps", "List a job's steps.", has_json=True))
        workflows.add_send_arguments(subcommand("send", "Send an event to workflows."))
        workflows.add_wake_arguments(subcommand("wake", "End the sleep of workflows."))
        for name, text in ("pause", "Stop claims in queues."), ("resume", "Let them go on."):
            subcommand(name, text).add_argument("queues", nargs="+", metavar="QUEUE")
        text = "Exit with 1 if this code cannot run the stored jobs and schedules."
        verify = subcommand("verify", text, has_json=True)
        verify.add_argument("--strict", action="store_true", help="fail for warnings too")
        beat = subcommand("import-beat", "Copy the periodic tasks of django-celery-beat.")
        beat.add_argument("--dry-run", action="store_true", help="only say what would be copied")

    def execute(self, *args: Any, **options: Any) -> Any:
        if options["subcommand"] == "run":
            return runjobs.Command().execute(*args, **options)
        # System checks are slow, may query without a timeout, and must not block a repair.
        if options["subcommand"] != "verify":
            options["skip_checks"] = True
        return super().execute(*args, **options)

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            task_ids.resolve(options)
            getattr(self, "_" + options["subcommand"].replace("-", "_"))(options)
        except (InvalidArguments, InvalidOption) as error:
            raise CommandError(output.safe_line(error), returncode=2) from None
        except (InterfaceError, OperationalError, ProgrammingError) as error:
            raise CommandError(probes.unavailable(error)) from error

    def _json(self, value: object) -> None:
        self.stdout.write(json.dumps(value, cls=DjangoJSONEncoder))

    def _warn(self, texts: tuple[str, ...]) -> None:
        for text in texts:
            self.stderr.write(f"Warning: {output.safe_line(text)}")

    def _status(self, options: _Options) -> None:
        probe = probes.Probe(monitoring.snapshot, _STATUS_TIMEOUT, logged=False)
        if options["watch"] is None:
            if isinstance(snapshot := probe(), probes.Unavailable):
                raise CommandError(snapshot)
            self._show(snapshot, options)
            return
        if options["watch"] < _MIN_WATCH:
            raise InvalidOption(f"--watch must be at least {_MIN_WATCH} seconds.")
        with suppress(KeyboardInterrupt, BrokenPipeError):
            while True:
                snapshot = probe()
                if not options["json"]:
                    self.stdout.write(_CLEAR_SCREEN if self.stdout.isatty() else "\n", ending="")
                self._show(snapshot, options)
                self.stdout.flush()
                time.sleep(options["watch"])

    def _show(self, snapshot: monitoring.Snapshot | probes.Unavailable, options: _Options) -> None:
        if isinstance(snapshot, probes.Unavailable):
            health = probes.to_health(snapshot)
            if options["json"]:
                self._json({"health": health.as_json()})
            else:
                self.stdout.write(output.health_text(health))
        elif options["json"]:
            self._json(output.status_json(snapshot))
        else:
            self.stdout.write(output.status_text(snapshot))

    def _health(self, options: _Options) -> None:
        queues, checks = read_queues(options["queue"]), read_checks(options["check"])
        probe = probes.Probe(monitoring.health, logged=False)
        health = probes.to_health(probe())
        queues = probes.queues_meant(queues, health)
        health = health.narrowed(queues, checks)
        notes = probes.warnings(queues, health)
        if options["json"]:
            self._json(health.as_json(warnings=notes))
        else:
            if options["verbosity"] or not health.ok:
                self.stdout.write(output.health_text(health))
            self._warn(notes)
        if not health.ok:
            raise CommandError(f"Failing checks: {', '.join(health.failing)}.")

    def _why(self, options: _Options) -> None:
        try:
            job = Job.objects.values("id", "name", "queue", "state", "scope").get(pk=options["id"])
            reasons = monitoring.why(job["id"])
        except Job.DoesNotExist:
            raise CommandError(
                f"There is no job #{options['id']}. It may have been pruned, "
                "or the transaction that enqueued it has not committed."
            ) from None
        letters = DeadLetter.objects.filter(job_id=job["id"], job__state="dead")
        error = letters.order_by("token").values_list("error", flat=True).last()
        if options["json"]:
            self._json({**job, "reasons": list(map(asdict, reasons)), "error": error})
            return
        text = "{name} #{id}" + " of the scope “{scope}”" * bool(job["scope"])
        self.stdout.write(output.safe_line((text + " is {state} in “{queue}”.").format_map(job)))
        for reason in (*reasons, error) if error else reasons:
            self.stdout.write(f"  {output.safe_line(reason)}")

    def _enqueue(self, options: _Options) -> None:
        enqueue.enqueue(options, self.stdout)

    def _cancel(self, options: _Options) -> None:
        cancel.cancel(options, self.stdout, self.stderr)

    def _replay(self, options: _Options) -> None:
        replay.replay(options, self.stdout, self.stderr)

    def _discard(self, options: _Options) -> None:
        letters = replay.letters_of(options["ids"], "discarded")
        warning = outlook.rules_out_success(Job.objects.filter(pk__in=letters.values("job_id")))
        self.stdout.write(f"Discarded {output.counted(actions.discard(letters), 'dead letter')}.")
        self._warn((warning,) if warning else ())

    def _steps(self, options: _Options) -> None:
        steps = workflows.steps_of(options["id"])
        if options["json"]:
            self._json(workflows.steps_json(steps))
        else:
            self.stdout.write(workflows.steps_text(steps))

    def _send(self, options: _Options) -> None:
        workflows.send(options, self.stdout)

    def _wake(self, options: _Options) -> None:
        workflows.wake(options, self.stdout)

    def _pause(self, options: _Options) -> None:
        queues = list(map(meant, read_queues(options["queues"], if_none="Name a queue.")))
        for queue in queues:
            done = actions.pause(queue)
            self.stdout.write(f"Paused “{queue}”." if done else f"“{queue}” was paused already.")
        self._warn(warnings(queues, in_use()))

    def _resume(self, options: _Options) -> None:
        paused = list(Queue.objects.exclude(paused_at=None).values_list("name", flat=True))
        for typed in read_queues(options["queues"], if_none="Name a queue."):
            if actions.resume(queue := queue_meant(typed, {*paused, *in_use()})):
                self.stdout.write(f"Resumed “{queue}”.")
            else:
                self.stdout.write(f"“{queue}” was not paused.{suggestion(queue, paused)}")

    def _import_beat(self, options: _Options) -> None:
        celery_app.import_beat(self.stdout, dry_run=options["dry_run"])

    def _verify(self, options: _Options) -> None:
        misfits, differences = verification.misfits(), celery_app.differences()
        fatal = [m for m in misfits if options["strict"] or m.kind not in _ONLY_WARNINGS]
        levels = {"error", "warning"} if options["strict"] else {"error"}
        ok = not fatal and not any(each.level in levels for each in differences)
        if options["json"]:
            listed = {"celery": list(map(asdict, differences))} if differences else {}
            self._json({"ok": ok, "misfits": list(map(asdict, misfits)), **listed})
        else:
            for misfit in misfits:
                level = "Error" if misfit in fatal else "Warning"
                self.stdout.write(output.safe_line(f"{level}: {_subject(misfit)}: {misfit.error}"))
            for each in differences:
                level = "Error" if each.level in levels else each.level.title()
                self.stdout.write(
                    output.safe_line(f"{level}: Celery's {each.subject}: {each.text}")
                )
            if ok and options["verbosity"]:
                self.stdout.write("This code can run every waiting job and every schedule.")
        if fatal:
            raise CommandError("This code cannot run all that is stored.")
        if not ok:
            raise CommandError("A part of the Celery app cannot run here.")


def _subject(misfit: verification.Misfit) -> str:
    if misfit.schedule is not None:
        return f"the schedule “{misfit.schedule}”"
    if misfit.batch_id is not None:
        return f"a callback of batch #{misfit.batch_id}"
    noun = "dead job" if misfit.kind == "dead_letters" else "job"
    return f"{output.counted(misfit.count, noun)}, from #{misfit.job_id}"
