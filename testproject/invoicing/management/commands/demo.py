import signal
import sys
from argparse import ArgumentParser
from contextlib import ExitStack
from typing import Any

from django.core.management.base import BaseCommand, CommandError


class Command(BaseCommand):
    help = (
        "Bill 200 accounts exactly once, despite duplicates, a flaky mailer, a poison account and "
        "a killed worker. It empties this project's database first."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--serve", action="store_true", help="then leave a worker and the admin running"
        )
        parser.add_argument(
            "--port", type=int, help="where --serve listens (8000, or a free port if that is taken)"
        )

    def handle(self, *args: Any, serve: bool, port: int | None, **options: Any) -> None:
        if sys.platform == "win32":
            raise CommandError("The worker needs Linux or macOS. On Windows, run it under WSL.")
        if port is not None and not serve:
            raise CommandError("--port needs --serve.")
        from invoicing.demo import database, serving
        from invoicing.demo.screen import Screen
        from invoicing.demo.story import Story

        screen, told = Screen(self), False
        _interrupt_once(signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        try:
            with ExitStack() as stack:
                server = stack.enter_context(serving.listen(port)) if serve else None
                screen.title(f"django-leasejobs on {database.describe()}")
                stack.enter_context(database.emptied())
                story = Story(screen)
                story.tell()
                told = True
                if server:
                    serving.serve(server, screen, story.period)
                else:
                    screen.say("To look around in the admin, run this again with --serve.")
        except KeyboardInterrupt:
            if not told:
                raise CommandError("Interrupted.", returncode=130) from None
            screen.verdict("Stopped.")
        finally:
            screen.end_bar()


def _interrupt_once(*numbers: int) -> None:
    """Stop the demo on the first of these signals. Ignore later ones while its worker stops."""

    def interrupt(*details: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in numbers:
        signal.signal(number, interrupt)
