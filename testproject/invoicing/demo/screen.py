"""What the demo looks like: numbered steps, and a progress bar."""

import textwrap

from django.core.management.base import BaseCommand

from django_leasejobs.batches import BatchCounts

_BAR = 30


class Screen:
    def __init__(self, command: BaseCommand) -> None:
        self._out, self._style = command.stdout, command.style
        self._steps = 0
        self._bar = ""
        self._printed: tuple[int, int] | None = None

    def title(self, text: str) -> None:
        self._line(self._style.MIGRATE_HEADING(text))

    def step(self, text: str) -> None:
        self._steps += 1
        self._line("")
        self.title(f"{self._steps}. {text}")

    def say(self, text: str) -> None:
        self._line(textwrap.fill(text, 79, initial_indent="   ", subsequent_indent="   "))

    def row(self, label: str, value: object, width: int = 34) -> None:
        self._line(f"   {label:<{width}}{value}")

    def verdict(self, text: str) -> None:
        self._line("")
        self._line(self._style.SUCCESS(text))

    def progress(self, counts: BatchCounts) -> None:
        """A terminal's bar is redrawn in place. A file gets a line for each fifth of the way."""
        filled = _BAR * counts.done // max(counts.total, 1)
        bar = f"   [{'#' * filled:.<{_BAR}}] {counts.done:>3} of {counts.total} done"
        bar += f", {counts.dead} dead" if counts.dead else ""
        if self._out.isatty():
            if bar != self._bar:
                self._out.write(f"\r{bar:<{len(self._bar)}}", ending="")
                self._out.flush()
            self._bar = bar
        elif (mark := (5 * filled // _BAR, min(counts.pending, 1))) != self._printed:
            self._line(bar)
            self._printed = mark

    def end_bar(self) -> None:
        if self._bar:
            self._bar = ""
            self._out.write("")

    def _line(self, text: str) -> None:
        self.end_bar()
        self._out.write(text)
        self._out.flush()
