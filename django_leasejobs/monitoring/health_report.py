"""The result of the health checks, and the reasons why a job is not running."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from datetime import datetime

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.values.durations import describe, format_instant
from django_leasejobs.values.text import read_queues, split_names, suggestion

CHECKS = ("database", "age", "schedules", "depth", "dead_letters")
MAX_DETAILS = 100
MAX_BEHIND = 100


@dataclass(frozen=True, slots=True)
class Reason:
    """`code` is for programs and `text` is for people. `job_ids` are the blocking jobs."""

    code: str
    text: str
    job_ids: tuple[int, ...] = ()

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class Problem:
    """One failure of `check`. `code` is for programs and `text` is for people."""

    check: str
    code: str
    text: str
    queue: str | None = None
    schedule: str | None = None
    job_id: int | None = None
    # The measured value, and the limit that it exceeds.
    value: float | None = None
    limit: float | None = None

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class HeldLine:
    """A line that a dead letter holds. `waiting` is counted to just over MAX_BEHIND."""

    job_id: int
    letter_id: int
    name: str
    queue: str
    waiting: int

    def __str__(self) -> str:
        text = _("The dead job #%(id)s of %(name)s holds its line.")
        return f"{text % {'id': self.job_id, 'name': self.name}} {waiting_behind(self.waiting)}"


def waiting_behind(count: int) -> str:
    if count > MAX_BEHIND:
        return _("More than %(n)s jobs wait behind it.") % {"n": MAX_BEHIND}
    text = ngettext("%(n)s job waits behind it.", "%(n)s jobs wait behind it.", count)
    return text % {"n": count}


@dataclass(frozen=True, slots=True)
class PausedQueue:
    """A queue that has been paused for `seconds`, and its oldest due job if it has one."""

    queue: str
    since: datetime
    seconds: float
    job_id: int | None
    waited: float | None

    def __str__(self) -> str:
        text = _("The queue “%(queue)s” has been paused for %(time)s, since %(since)s.")
        since = format_instant(self.since)
        text %= {"queue": self.queue, "time": describe(self.seconds), "since": since}
        if self.waited is None:
            return text + " " + _("No job in it is due.")
        wait = _("Its oldest due job, #%(id)s, has waited %(age)s.")
        return f"{text} {wait % {'id': self.job_id, 'age': describe(self.waited)}}"


@dataclass(frozen=True, slots=True)
class Health:
    problems: tuple[Problem, ...] = ()
    # These fail no check, since no worker can mend them.
    held_lines: tuple[HeldLine, ...] = ()
    paused_queues: tuple[PausedQueue, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def failing(self) -> tuple[str, ...]:
        """The names of the checks that fail."""
        return tuple(check for check in CHECKS if any(p.check == check for p in self.problems))

    def as_json(self, *, details: bool = True, warnings: Collection[str] = ()) -> dict[str, object]:
        """Without `details`, the result has no names or numbers, so anyone may see it."""
        public: dict[str, object] = {
            "status": "ok" if self.ok else "failing",
            "failing": list(self.failing),
        }
        if not details:
            return public
        public["problems"] = list(map(asdict, self.problems[:MAX_DETAILS]))
        if self.held_lines:
            public["held_lines"] = list(map(asdict, self.held_lines))
        warnings = [*warnings, *map(str, (*self.held_lines, *self.paused_queues[:MAX_DETAILS]))]
        return public | ({"warnings": list(warnings)} if warnings else {})

    def narrowed(self, queues: Collection[str] = (), checks: Collection[str] = ()) -> "Health":
        """Keep only these queues and checks. A database problem always stays: it affects all."""
        queues, checks = read_queues(queues), read_checks(checks)

        def wanted(problem: Problem) -> bool:
            return problem.check in (checks or CHECKS) and (not queues or problem.queue in queues)

        problems = tuple(p for p in self.problems if p.check == "database" or wanted(p))
        held = tuple(line for line in self.held_lines if not queues or line.queue in queues)
        paused = tuple(each for each in self.paused_queues if not queues or each.queue in queues)
        return Health(problems, held, paused)


def read_checks(given: Iterable[str]) -> list[str]:
    """Parse check names separated by commas or spaces. Raises InvalidOption."""
    checks = [word.lower().replace("-", "_") for word in split_names(given)]
    for check in checks:
        if check not in CHECKS:
            raise InvalidOption(
                f"There is no check {check!r:.60}.{suggestion(check, CHECKS)} "
                f"The checks are {', '.join(CHECKS)}."
            )
    return checks
