"""`leasejobs verify`. It imports Celery only if the project uses it."""

from argparse import ArgumentParser
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from django.core.management.base import CommandError, OutputWrapper

from django_leasejobs.celery import source
from django_leasejobs.monitoring import verification

from . import output

if TYPE_CHECKING:
    from django_leasejobs.celery.differences import Difference


_ONLY_WARNINGS = ("dead_letters", "step")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--strict", action="store_true", help="fail for warnings too")


def verify(options: dict[str, Any], out: OutputWrapper) -> None:
    misfits, differences = verification.misfits(), _celery_differences()
    fatal = [m for m in misfits if options["strict"] or m.kind not in _ONLY_WARNINGS]
    levels = {"error", "warning"} if options["strict"] else {"error"}
    ok = not fatal and not any(each.level in levels for each in differences)
    if options["json"]:
        listed = {"celery": list(map(asdict, differences))} if differences else {}
        output.write_json(out, {"ok": ok, "misfits": list(map(asdict, misfits)), **listed})
    else:
        for misfit in misfits:
            level = "Error" if misfit in fatal else "Warning"
            out.write(output.safe_line(f"{level}: {_subject(misfit)}: {misfit.error}"))
        for each in differences:
            level = "Error" if each.level in levels else each.level.title()
            out.write(output.safe_line(f"{level}: Celery's {each.subject}: {each.text}"))
        if ok and options["verbosity"]:
            out.write("This code can run every waiting job and every schedule.")
    if fatal:
        raise CommandError("This code cannot run all that is stored.")
    if not ok:
        raise CommandError("A part of the Celery app cannot run here.")


def _celery_differences() -> "list[Difference]":
    if not source.in_use():
        return []
    from django_leasejobs.celery.differences import of_project

    return of_project()


def _subject(misfit: verification.Misfit) -> str:
    if misfit.schedule is not None:
        return f"the schedule “{misfit.schedule}”"
    if misfit.batch_id is not None:
        return f"a callback of batch #{misfit.batch_id}"
    noun = "dead job" if misfit.kind == "dead_letters" else "job"
    return f"{output.counted(misfit.count, noun)}, from #{misfit.job_id}"
