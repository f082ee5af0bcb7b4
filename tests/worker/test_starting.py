"""A runner has all that the project did to the coordinator's process before the command ran."""

import json
import signal
import sys

import pytest
from django.core.management import call_command

from django_leasejobs.models import DeadLetter, Worker
from django_leasejobs.worker.start.program import Program, parse
from tests.support.states import fresh, reaches
from tests.support.waiting import wait_for
from tests.support.workers import ROOT
from tests.testapp.jobs import startup

SETTINGS = """
import secrets
from tests.settings import *
TOKEN = {"random": secrets.token_hex(), "object": None}
"""
BEFORE = f"""
import atexit, json, os, pathlib, sys
import django
from django.core.management import call_command, execute_from_command_line
here, runner = pathlib.Path.cwd(), "leasejobs-runner" in sys.orig_argv
first = not runner and "leasejobs-project" not in sys.orig_argv
def note(text):
    with open(here / "notes", "a") as file:
        print(text, file=file)
@atexit.register
def describe_coordinator():
    from tests.testapp.jobs.startup import describe_process
    if first:
        (here / "coordinator").write_text(json.dumps(describe_process()))
if first or runner:
    note("began")
sys.path += [{str(ROOT)!r}, str(here)]
os.environ["GREETING"] = os.environ.get("GREETING", "") + "hello"
os.environ["DJANGO_SETTINGS_MODULE"] = "own_settings"
json.patched = getattr(json, "patched", 0) + 1
"""
MANAGE = "execute_from_command_line()\n"
CONFIGURE = """
import own_settings
from django.conf import settings
del os.environ["DJANGO_SETTINGS_MODULE"]
settings.configure(**{name: value for name, value in vars(own_settings).items() if name.isupper()})
"""
CALL = "django.setup(); call_command('runjobs', '--burst'); note('ended')\n"
BURST = ["runjobs", "--burst"]


@pytest.fixture
def run(workers, tmp_path):
    def run(code, *command_line):
        (tmp_path / "own_settings.py").write_text(SETTINGS)
        (tmp_path / "manage.py").write_text(BEFORE + code)
        (tmp_path / "inner").mkdir()
        return workers.manage(program=command_line, cwd=tmp_path)

    return run


def assert_runner_is_like_coordinator(worker, job, directory):
    assert worker.wait() == 0
    seen = fresh(job).result
    assert seen == json.loads((directory / "coordinator").read_text())
    assert (seen["variable"], seen["patched"]) == ("hello", 1)
    assert Worker.objects.count() == 1


@pytest.mark.parametrize(
    ("code", "command_line"),
    [
        pytest.param(
            "os.chdir('inner')\n" + MANAGE,
            ["-OWignore", "-X", "utf8", "manage.py", *BURST],
            id="flags and a new directory",
        ),
        pytest.param(CONFIGURE + MANAGE, ["-m", "manage", *BURST], id="settings.configure"),
        pytest.param(
            "vars(os).pop('memfd_create', None)\n" + MANAGE,
            ["manage.py", *BURST],
            id="a Python built without memfd_create",
        ),
        pytest.param(
            "del os.environ['DJANGO_SETTINGS_MODULE']\n" + MANAGE,
            [
                "manage.py",
                "leasejobs",
                "--settings=own_settings",
                "--pythonpath=inner",
                "run",
                "--burst",
            ],
            id="--settings",
        ),
    ],
)
def test_a_runner_repeats_what_manage_py_did(run, tmp_path, code, command_line):
    job = startup.describe.enqueue()
    assert_runner_is_like_coordinator(run(code, *command_line), job, tmp_path)
    assert (tmp_path / "notes").read_text().split() == ["began", "began"]


@pytest.mark.parametrize(
    ("code", "command_line", "notes"),
    [
        pytest.param(CONFIGURE + "os.chdir('inner')\n" + CALL, [], ["ended"], id="call_command"),
        pytest.param(
            "execute_from_command_line(['', 'check'])\n" + MANAGE, BURST, [], id="second command"
        ),
        pytest.param(
            "execute_from_command_line(['', 'runjobs', '--burst'])", [], [], id="console script"
        ),
        pytest.param(
            "import socket; port = socket.create_server(('127.0.0.1', 0))\n" + MANAGE,
            BURST,
            [],
            id="holds a port",
        ),
        pytest.param(
            "import fcntl; lock = open('lock', 'w'); fcntl.flock(lock, fcntl.LOCK_EX)\n" + MANAGE,
            BURST,
            [],
            id="holds a lock",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="needs Linux"),
        ),
    ],
)
def test_a_program_with_other_work_runs_once(run, tmp_path, code, command_line, notes):
    job = startup.describe.enqueue()
    assert_runner_is_like_coordinator(run(code, "manage.py", *command_line), job, tmp_path)
    assert (tmp_path / "notes").read_text().split() == ["began", *notes]


def test_a_test_can_call_the_command_with_its_own_settings_and_patches(
    transactional_db, settings, monkeypatch
):
    settings.TOKEN = "overridden"
    monkeypatch.setattr(json, "patched", 7, raising=False)
    crash, job = startup.exit_with.enqueue(3), startup.describe.enqueue()
    call_command("runjobs", "--burst", "--concurrency=1", verbosity=0)
    assert (fresh(job).result["setting"], fresh(job).result["patched"]) == ("overridden", 7)
    assert "exited with status 3" in DeadLetter.objects.get(job=crash).error


def test_a_scripts_runners_keep_its_log_listener_and_die_with_it(run):
    code = """
import logging.handlers, queue
records, handler = queue.Queue(), logging.StreamHandler()
handler.setFormatter(logging.Formatter("through the queue: %(message)s"))
listener = logging.handlers.QueueListener(records, handler)
listener.start()
django.setup()
logging.getLogger("project").addHandler(logging.handlers.QueueHandler(records))
call_command("runjobs")
"""
    startup.describe.enqueue()
    worker = run(code, "manage.py")
    worker.wait_for_output("through the queue: described")
    worker.signal(signal.SIGKILL)
    wait_for(lambda: not worker.processes())


def test_a_new_runner_has_the_coordinators_settings_and_those_that_are_new(run, tmp_path):
    first = startup.describe.enqueue()
    worker = run(MANAGE, "manage.py", "runjobs")
    token = reaches(first, "done").result["setting"]
    (tmp_path / "own_settings.py").write_text(SETTINGS + "TOKEN = {'random': 0, 'new': 1}")
    reaches(startup.exit_with.enqueue(1), "dead")
    assert reaches(startup.describe.enqueue(), "done").result["setting"] == token | {"new": 1}
    assert worker.returncode is None


def test_a_runner_that_does_not_become_ready_shows_where_it_is(run):
    code = """
import faulthandler, time
def wait_for_the_vault():
    time.sleep(1000)
if runner:
    began = (here / "notes").read_text().count("began")
    if began == 2:
        sys.exit(0)
    if began == 3:
        os.abort()
    wait_for_the_vault()
"""
    worker = run(code + MANAGE, "manage.py", "runjobs")
    worker.wait_for_output("in wait_for_the_vault\n    time.sleep(1000)", timeout=60)
    for text in ("is not ready after 10 s", "    sys.exit(0)\n", "    os.abort()\n"):
        assert text in worker.output


@pytest.mark.parametrize(
    ("words", "flags", "kind", "target"),
    [
        ("manage.py", "", "script", "manage.py"),
        ("-uB -W error -Xdev -- manage.py", "-u -B -W error -X dev", "script", "manage.py"),
        ("-iIm django", "-I", "module", "django"),
        (
            "--check-hash-based-pycs never -mdjango",
            "--check-hash-based-pycs never",
            "module",
            "django",
        ),
        ("-OO -c pass", "-O -O", "code", "pass"),
    ],
)
def test_pythons_own_options_are_told_from_the_programs(words, flags, kind, target):
    assert parse(["python", *words.split(), "runjobs", "-v2"]) == Program(
        flags=flags.split(), kind=kind, target=target, arguments=["runjobs", "-v2"]
    )
