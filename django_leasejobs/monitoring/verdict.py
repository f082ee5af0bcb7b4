"""Is work getting done? The checks, from a few index probes for each queue."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass

from django.utils.translation import gettext as _

from django_leasejobs import conf
from django_leasejobs.db import clock
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.store import reports
from django_leasejobs.values.durations import describe
from django_leasejobs.values.text import suggestion

from .ages import Ages, ages
from .figures import ScheduleStatus
from .lateness import lateness
from .queues import read_queues, words

CHECKS = ("database", "age", "schedules", "depth", "dead_letters")
MOST_LETTERS = 200_000
MOST_DETAILS = 100


@dataclass(frozen=True, slots=True)
class Problem:
    """One way in which `check` fails. `code` is for programs and `text` for people."""

    check: str
    code: str
    text: str
    queue: str | None = None
    schedule: str | None = None
    job_id: int | None = None
    # The figure, and the limit that it has passed.
    value: float | None = None
    limit: float | None = None

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class Health:
    problems: tuple[Problem, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def failing(self) -> tuple[str, ...]:
        """The names of the checks that fail."""
        return tuple(check for check in CHECKS if any(p.check == check for p in self.problems))

    def as_json(self, *, details: bool = True, warnings: Collection[str] = ()) -> dict[str, object]:
        """Without `details` it holds no name and no figure, and may be shown to anyone."""
        public: dict[str, object] = {
            "status": "ok" if self.ok else "failing",
            "failing": list(self.failing),
        }
        if not details:
            return public
        public["problems"] = list(map(asdict, self.problems[:MOST_DETAILS]))
        return public | ({"warnings": list(warnings)} if warnings else {})

    def narrowed(self, queues: Collection[str] = (), checks: Collection[str] = ()) -> "Health":
        """Only these queues and checks. Without a database nothing is known, so that stays."""
        queues, checks = read_queues(queues), read_checks(checks)
        return Health(
            tuple(
                problem
                for problem in self.problems
                if problem.check == "database"
                or (problem.check in (checks or CHECKS) and (not queues or problem.queue in queues))
            )
        )


def read_checks(given: Iterable[str]) -> list[str]:
    """Names of checks as people type them, alone or between commas. Raises InvalidOption."""
    checks = [word.lower().replace("-", "_") for word in words(given)]
    for check in checks:
        if check not in CHECKS:
            raise InvalidOption(
                f"There is no check {check!r:.60}.{suggestion(check, CHECKS)} "
                f"The checks are {', '.join(CHECKS)}."
            )
    return checks


def limit_for(limits: Mapping[str, float | None], queue: str) -> float | None:
    return limits.get(queue, limits[conf.OTHER_QUEUES])


def health() -> Health:
    """The verdict, read on the caller's connection. A database error is raised, not reported."""
    now = clock()
    return judge(ages(now.timestamp()), lateness(now))


def judge(waiting: Ages, schedules: Collection[ScheduleStatus]) -> Health:
    return Health((*_too_old(waiting), *_overdue(schedules), *_too_deep(waiting), *_dying()))


def _too_old(waiting: Ages) -> Iterator[Problem]:
    for queue, wait in sorted(waiting.waits.items(), key=lambda item: -item[1].age):
        limit = limit_for(conf.config().max_age, queue)
        if limit is not None and wait.age > limit:
            cause = waiting.cause(queue)
            text = _("Job #%(id)s in “%(queue)s” has waited %(age)s, and the limit is %(limit)s.")
            text %= {
                "id": wait.job.id,
                "queue": queue,
                "age": describe(wait.age),
                "limit": describe(limit),
            }
            age = round(wait.age, 3)
            yield Problem(
                "age", cause.code, f"{text} {cause}", queue, None, wait.job.id, age, limit
            )


def _overdue(schedules: Collection[ScheduleStatus]) -> Iterator[Problem]:
    for schedule in schedules:
        if not schedule.overdue:
            continue
        job_id, late = schedule.dead_job_id, round(schedule.lateness, 3)
        if job_id is None and schedule.error:
            code = "broken"
            text = _("The schedule “%(name)s” was due %(late)s ago, and cannot fire: %(error)s")
        elif job_id is None:
            code = "not_fired"
            text = _("The schedule “%(name)s” was due %(late)s ago, and no worker has fired it.")
        else:
            code = "job_dead"
            text = _(
                "The schedule “%(name)s” has failed for %(late)s, and its job #%(id)s is dead."
            )
        text %= {
            "name": schedule.name,
            "late": describe(late),
            "id": job_id,
            "error": schedule.error,
        }
        yield Problem(
            "schedules", code, text, schedule.queue, schedule.name, job_id, late,
            schedule.late_after,
        )  # fmt: skip


def _too_deep(waiting: Ages) -> Iterator[Problem]:
    limits = {queue: limit_for(conf.config().max_depth, queue) for queue in sorted(waiting.waits)}
    caps = {queue: int(limit) + 1 for queue, limit in limits.items() if limit is not None}
    for queue, depth in reports.depths(caps).items():
        if depth >= caps[queue]:
            text = _("More than %(limit)s jobs are due in “%(queue)s”.")
            text %= {"limit": f"{caps[queue] - 1:,}", "queue": queue}
            yield Problem("depth", "too_deep", text, queue, limit=limits[queue])


def _dying() -> Iterator[Problem]:
    limits = conf.config().max_dead_per_hour
    if not (set_limits := [int(limit) for limit in limits.values() if limit is not None]):
        return
    for queue, deaths in sorted(reports.deaths_last_hour(MOST_LETTERS + max(set_limits)).items()):
        if (limit := limit_for(limits, queue)) is not None and deaths > limit:
            text = _("Dead letters in “%(queue)s” in the last hour: %(n)s. The limit is %(limit)s.")
            text %= {"n": f"{deaths:,}", "queue": queue, "limit": f"{limit:,}"}
            yield Problem("dead_letters", "too_many_dead", text, queue, value=deaths, limit=limit)
