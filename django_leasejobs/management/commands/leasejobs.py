from argparse import SUPPRESS, ArgumentParser
from functools import partial
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import InterfaceError, OperationalError, ProgrammingError

from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.management import (
    cancel,
    enqueue,
    import_beat,
    output,
    pause,
    replay,
    status,
    task_ids,
    verify,
    why,
    workflows,
)
from django_leasejobs.management.commands import runjobs
from django_leasejobs.monitoring import probes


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
        text = "Show queues, workers and running jobs."
        status.add_status_arguments(subcommand("status", text, has_json=True))
        text = "Exit with 1 unless work is getting done."
        status.add_health_arguments(subcommand("health", text, has_json=True))
        why.add_arguments(subcommand("why", "Say why a job is not running.", has_json=True))
        enqueue.add_arguments(subcommand("enqueue", "Enqueue a job."))
        cancel.add_arguments(subcommand("cancel", "Cancel jobs, and undo workflows."))
        replay.add_arguments(subcommand("replay", "Let dead jobs run again."))
        replay.add_ids(subcommand("discard", "Close dead letters without running them."), "+")
        workflows.add_steps_arguments(subcommand("steps", "List a job's steps.", has_json=True))
        workflows.add_send_arguments(subcommand("send", "Send an event to workflows."))
        workflows.add_wake_arguments(subcommand("wake", "End the sleep of workflows."))
        pause.add_arguments(subcommand("pause", "Stop workers from starting jobs in queues."))
        pause.add_arguments(subcommand("resume", "Let workers start jobs in paused queues again."))
        text = "Exit with 1 if this code cannot run the stored jobs and schedules."
        verify.add_arguments(subcommand("verify", text, has_json=True))
        text = "Copy the periodic tasks of django-celery-beat."
        import_beat.add_arguments(subcommand("import-beat", text))

    def execute(self, *args: Any, **options: Any) -> Any:
        if options["subcommand"] == "run":
            return runjobs.Command().execute(*args, **options)
        # System checks are slow, may query without a timeout, and must not block a repair.
        if options["subcommand"] != "verify":
            options["skip_checks"] = True
        return super().execute(*args, **options)

    def handle(self, *args: Any, **options: Any) -> None:
        out, err = self.stdout, self.stderr
        subcommands = {
            "status": partial(status.status, options, out),
            "health": partial(status.check_health, options, out, err),
            "why": partial(why.why, options, out),
            "enqueue": partial(enqueue.enqueue, options, out),
            "cancel": partial(cancel.cancel, options, out, err),
            "replay": partial(replay.replay, options, out, err),
            "discard": partial(replay.discard, options, out, err),
            "steps": partial(workflows.list_steps, options, out),
            "send": partial(workflows.send, options, out),
            "wake": partial(workflows.wake, options, out),
            "pause": partial(pause.pause, options, out, err),
            "resume": partial(pause.resume, options, out),
            "verify": partial(verify.verify, options, out),
            "import-beat": partial(import_beat.import_beat, options, out),
        }
        try:
            task_ids.resolve(options)
            subcommands[options["subcommand"]]()
        except (InvalidArguments, InvalidOption) as error:
            raise CommandError(output.safe_line(error), returncode=2) from None
        except (InterfaceError, OperationalError, ProgrammingError) as error:
            raise CommandError(probes.unavailable(error)) from error
