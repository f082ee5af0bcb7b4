"""The snapshot for a terminal. Stored text is escaped, so that it cannot drive one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict

from django_leasejobs.monitoring import Health, Snapshot
from django_leasejobs.monitoring.snapshot_types import LeasedJob, QueueStatus
from django_leasejobs.values.durations import describe, format_instant
from django_leasejobs.values.text import one_line

_MOST_RUNNING = 20
_LONGEST_LINE = 2000


def line(text: object) -> str:
    return one_line(str(text), _LONGEST_LINE)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def table(headings: str, rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Lines in columns. `headings` are split at commas; one that ends in ">" aligns right."""
    titles = headings.split(",")
    cells = [[title.rstrip(">") for title in titles]]
    cells += [[one_line(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(
            cell.rjust(width) if title.endswith(">") else cell.ljust(width)
            for cell, width, title in zip(row, widths, titles, strict=True)
        ).rstrip()


def verdict(health: Health) -> Iterator[str]:
    yield "Health: ok" if health.ok else f"Health: FAILING ({', '.join(health.failing)})"
    yield from (f"  {problem.check}: {line(problem)}" for problem in health.problems)


def status(now: Snapshot) -> str:
    head = [format_instant(now.taken_at), *verdict(now.health)]
    if now.old_transaction:
        head.append(f"Warning: {line(now.old_transaction)}")
    parts = (head, _queues(now), _workers(now), _schedules(now), _running(now))
    return "\n\n".join(filter(None, map("\n".join, parts)))


def as_json(now: Snapshot) -> dict[str, object]:
    return asdict(now) | {
        "health": now.health.as_json(),
        "schedules": [asdict(s) | {"overdue": s.overdue} for s in now.schedules],
    }


def _queues(now: Snapshot) -> Iterable[str]:
    if not now.queues:
        return ["No queue has any jobs."]
    return table(
        "QUEUE,OLDEST>,READY>,BLOCKED>,SCHEDULED>,RUNNING>,DEAD>,DEAD/H>,WORKERS>,",
        (
            (
                q.name, "-" if q.age is None else describe(q.age), q.ready, q.blocked, q.scheduled,
                f"{q.running:,}", q.dead, q.dead_last_hour, q.workers, _notes(q),
            )
            for q in now.queues
        ),
    )  # fmt: skip


def _notes(queue: QueueStatus) -> str:
    notes = {
        "FAILING": not queue.healthy,
        "paused": queue.paused,
        counted(queue.expired, "expired lease"): queue.expired > 0,
    }
    return ", ".join(note for note, holds in notes.items() if holds)


def _workers(now: Snapshot) -> Iterable[str]:
    if not now.workers:
        return ["No worker is live. Start one with `manage.py runjobs`."]
    return table(
        "WORKER,QUEUES,JOBS>,THREADS>,HEARTBEAT>,VERSION,",
        (
            (
                w.name, ",".join(w.queues or ["(all)"]), w.jobs, w.threads,
                f"{describe(max((now.taken_at - w.heartbeat_at).total_seconds(), 0))} ago",
                w.version, "" if w.live else "SILENT",
            )
            for w in now.workers
        ),
    )  # fmt: skip


def _schedules(now: Snapshot) -> Iterable[str]:
    rows = [
        (s.name, format_instant(s.next_run_at) if s.next_run_at else "-", describe(s.lateness))
        for s in now.overdue_schedules
    ]
    return table("OVERDUE SCHEDULE,NEXT RUN,LATE>", rows) if rows else ()


def _running(now: Snapshot) -> Iterator[str]:
    if shown := now.running[:_MOST_RUNNING]:
        yield from table(
            "JOB>,HANDLER,QUEUE,ATTEMPT>,FOR>,PROGRESS",
            ((j.id, j.name, j.queue, j.attempt, describe(j.seconds), _progress(j)) for j in shown),
        )
        if (more := sum(queue.running for queue in now.queues) - len(shown)) > 0:
            yield f"and {more:,} more"


def _progress(job: LeasedJob) -> str:
    if job.progress_done is None:
        return ""
    if job.percent is None:
        return f"{job.progress_done:,}"
    return f"{job.progress_done:,} of {job.progress_total:,} ({job.percent}%)"
