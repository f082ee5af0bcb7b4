"""Text for a terminal. Stored text is escaped, so that it cannot send control codes."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict

from django.core.management.base import OutputWrapper
from django.core.serializers.json import DjangoJSONEncoder

from django_leasejobs.monitoring import Health, Snapshot
from django_leasejobs.monitoring.snapshot_types import LeasedJob, QueueStatus
from django_leasejobs.values.durations import describe, describe_between, format_instant
from django_leasejobs.values.text import one_line

_MAX_RUNNING = 20
_MAX_LINE_LENGTH = 2000


def safe_line(text: object) -> str:
    return one_line(str(text), _MAX_LINE_LENGTH)


def write_json(out: OutputWrapper, value: object) -> None:
    out.write(json.dumps(value, cls=DjangoJSONEncoder))


def warn(err: OutputWrapper, texts: Iterable[str]) -> None:
    for text in filter(None, texts):
        err.write(f"Warning: {safe_line(text)}")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed_ids(ids: Iterable[int]) -> str:
    return one_line(", ".join(f"#{pk}" for pk in sorted(ids)))


def table(headings: str, rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """The lines of a table. `headings` is split at commas. A trailing ">" aligns right."""
    titles = headings.split(",")
    cells = [[title.rstrip(">") for title in titles]]
    cells += [[one_line(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(
            cell.rjust(width) if title.endswith(">") else cell.ljust(width)
            for cell, width, title in zip(row, widths, titles, strict=True)
        ).rstrip()


def health_text(health: Health) -> str:
    verdict = "Health: ok" if health.ok else f"Health: FAILING ({', '.join(health.failing)})"
    lines = [verdict, *(f"  {p.check}: {safe_line(p)}" for p in health.problems)]
    lines += [f"  Warning: {safe_line(line)}" for line in health.held_lines]
    if health.held_lines:
        lines.append("  To release a line: `leasejobs replay ID` or `leasejobs discard ID`.")
    lines += [f"  Warning: {safe_line(queue)}" for queue in health.paused_queues]
    return "\n".join(lines)


def status_text(now: Snapshot) -> str:
    head = [format_instant(now.taken_at), health_text(now.health)]
    if now.old_transaction:
        head.append(f"Warning: {safe_line(now.old_transaction)}")
    parts = (head, _queues(now), _workers(now), _schedules(now), _running(now))
    return "\n\n".join(filter(None, map("\n".join, parts)))


def status_json(now: Snapshot) -> dict[str, object]:
    return asdict(now) | {
        "health": now.health.as_json(),
        "schedules": [asdict(s) | {"overdue": s.overdue} for s in now.schedules],
    }


def _queues(now: Snapshot) -> Iterable[str]:
    rows = [
        (
            q.name, "-" if q.age is None else describe(q.age), q.ready, q.blocked, q.scheduled,
            q.waiting, f"{q.running:,}", q.dead, q.dead_last_hour, q.workers, _notes(q),
        )
        for q in (*now.queues, *now.idle_queues)
    ]  # fmt: skip
    headings = "QUEUE,OLDEST>,READY>,BLOCKED>,SCHEDULED>,WAITING>,RUNNING>,DEAD>,DEAD/H>,WORKERS>,"
    lines = list(table(headings, rows)) if rows else []
    return lines if now.queues else [*lines, "No queue has any jobs."]


def _notes(queue: QueueStatus) -> str:
    notes = {
        "FAILING": not queue.healthy,
        "paused": queue.paused,
        counted(queue.expired, "expired lease"): queue.expired > 0,
        f"{queue.due} due": queue.due.value > queue.ready.value + queue.expired,
    }
    return ", ".join(note for note, applies in notes.items() if applies)


def _workers(now: Snapshot) -> Iterable[str]:
    if not now.workers:
        return ["No worker is live. Start one with `manage.py runjobs`."]
    rows = []
    for w in now.workers:
        age = describe_between(w.heartbeat_at, now.taken_at)
        queues = ",".join(w.queues or ["(all)"])
        note = "stopping" if w.stopping else "" if w.live else "SILENT"
        threads = f"{w.threads} + {w.async_slots} async" if w.async_slots else w.threads
        rows.append((w.name, queues, w.jobs, threads, f"{age} ago", w.version, note))
    return table("WORKER,QUEUES,JOBS>,THREADS>,HEARTBEAT>,VERSION,", rows)


def _schedules(now: Snapshot) -> Iterable[str]:
    rows = [
        (s.name, format_instant(s.next_run_at) if s.next_run_at else "-", describe(s.lateness))
        for s in now.overdue_schedules
    ]
    return table("OVERDUE SCHEDULE,NEXT RUN,LATE>", rows) if rows else ()


def _running(now: Snapshot) -> Iterator[str]:
    if shown := now.running[:_MAX_RUNNING]:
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
