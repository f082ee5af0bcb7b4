import subprocess
import sys

import pytest

from django_leasejobs.core import registry
from django_leasejobs.core.handlers import as_handler
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import Job
from django_leasejobs.testing import drain
from tests.support.workers import ROOT, environment
from tests.testapp.jobs import basics

from .project import IMMEDIATE, TASKS, tasks


@pytest.fixture
def library(tmp_path, monkeypatch):
    """A package outside every app, whose modules count their imports in a file."""
    (package := tmp_path / "library").mkdir()
    log = tmp_path / "imports"
    log.touch()
    count = f"import pathlib\nwith pathlib.Path({str(log)!r}).open('a') as f: f.write('.')\n"
    (package / "__init__.py").touch()
    (package / "__main__.py").write_text(count)
    (package / "broken.py").write_text(f"{count}raise SystemExit(1)")
    (package / "work.py").write_text(
        f"{count}from tests.testapp.tasks import task\n@task\ndef run(): pass"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield lambda: len(log.read_text())
    for name in [name for name in sys.modules if name.partition(".")[0] == "library"]:
        del sys.modules[name]


def test_module_is_imported_only_inside_an_app_or_imports(library, settings):
    assert registry.find("library.work.run") is None
    assert library() == 0
    settings.LEASEJOBS = {"IMPORTS": ["library"]}
    assert registry.find("library.work.run").name == "library.work.run"
    assert registry.find("library.__main__.run") is None
    assert library() == 1


def test_broken_module_is_tried_and_reported_once(library, settings, caplog):
    settings.LEASEJOBS = {"IMPORTS": ["library"]}
    assert [registry.find(f"library.broken.task{n}") for n in (1, 1, 2)] == [None] * 3
    assert library() == 1
    assert caplog.text.count("Could not import library.broken") == 1


def test_enqueue_warns_of_a_module_that_a_worker_would_not_import(library, db, caplog):
    from library.work import run

    run.enqueue()
    assert "Add it to LEASEJOBS['IMPORTS']" in caplog.text
    assert Job.objects.count() == 1


def test_a_module_that_loads_with_the_apps_runs_with_no_warning(library, workers, tmp_path):
    (tmp_path / "cms.py").write_text("import library.work")
    installed = ["django_leasejobs", "tests.testapp"]
    options = {
        "env": {"PYTHONPATH": str(tmp_path)},
        "settings": {
            "INSTALLED_APPS": installed,
            "LEASEJOBS": {"IMPORTS": ["cms"]},
            "ROOT_URLCONF": None,
            "TASKS": TASKS,
        },
    }
    shell = workers.manage("shell", "-c", "import library.work as w; w.run.enqueue()", **options)
    assert (shell.wait(), "IMPORTS" in shell.output) == (0, False)
    workers.burst(**options)
    assert Job.objects.get().state == "done"


@pytest.mark.parametrize(
    "name",
    [
        "tests.testapp.tasks.not_a_task",
        "tests.testapp.tasks.add.func",
        "tests.testapp.tasks.add@nowhere",
        "tests.testapp.tasks.os.getcwd",
        "tests.testapp.absent.add",
        "os.getcwd",
        "",
        "..",
        "a." * 5000,
    ],
    ids=lambda name: name[:40],
)
def test_only_a_real_task_is_found(name, caplog):
    assert registry.find(name) is None
    assert not caplog.records


def test_adapt_keeps_a_handler_and_refuses_anything_else():
    assert as_handler(basics.noop) is basics.noop
    for other in (tasks.plain, "name", None, basics.noop.bind(), type(tasks.add)):
        with pytest.raises(InvalidOption, match="is not a handler"):
            as_handler(other)


def test_adapted_task_runs_even_if_tests_swap_the_backend(db, settings):
    settings.TASKS = {"default": {"BACKEND": IMMEDIATE, "QUEUES": []}}
    as_handler(tasks.add.using(queue_name="mail", priority=4)).enqueue(1, 2)
    drain()
    assert Job.objects.values_list("queue", "priority", "result").get() == ("mail", 4, 3)


def test_worker_finds_a_task_that_nothing_imported(workers, events):
    done, failed = tasks.anote.enqueue("async"), tasks.fail.enqueue()
    workers.burst("--skip-checks", settings={"TASKS": TASKS})
    assert tasks.anote.get_result(done.id).return_value == ["async", 1]
    ends = {(event["id"], event["status"]) for event in events.all("finished")}
    assert ends == {(done.id, "SUCCESSFUL"), (failed.id, "FAILED")}
    assert len(events.all("finished")) == 2


def test_task_whose_worker_dies_runs_again(workers, events):
    result = tasks.gated.enqueue()
    first = workers.start("--lease", "2", settings={"TASKS": TASKS})
    events.wait_for("started", attempt=1)
    first.kill()
    events.open("finish")
    workers.start("--lease", "2", settings={"TASKS": TASKS})
    events.wait_for("finished", status="SUCCESSFUL")
    former, latter = events.wait_for("started", attempt=2)["workers"]
    assert "" != former != latter != ""
    result.refresh()
    assert result.errors[0].exception_class.__name__ == "JobLost"


def test_task_that_keeps_killing_its_runner_fails_the_third_time_and_says_so_once(workers, events):
    result = tasks.crash.enqueue()
    workers.burst(settings={"TASKS": TASKS})
    result.refresh()
    assert (result.status, result.errors[-1].exception_class.__name__) == ("FAILED", "JobLost")
    assert result.attempts == 3
    assert [event["status"] for event in events.all("finished")] == ["FAILED"]


def test_tasks_can_be_declared_before_django_is_set_up():
    script = "from django_leasejobs.backend import LeaseJobsBackend; LeaseJobsBackend('mine', {})"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=environment(), check=True)
