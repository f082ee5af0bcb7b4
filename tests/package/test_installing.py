"""The package as others get it. These need a package index: run them with `tox -e package`."""

import re
import shlex
import socket
import subprocess
import sys
import textwrap
import zipfile

import pytest

from tests.manual import DOCS, blocks
from tests.support.system import HOST, free_port
from tests.support.waiting import wait_for
from tests.support.workers import ROOT

from .user import User

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, which is so shown to be whole too."""
    directory = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", directory, ROOT], check=True)
    return next(directory.glob("*.whl"))


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path)
    yield user
    user.leave()


def follow_the_quick_start(user, source, port):
    """Do as the page says, word for word. Return what its commands printed."""
    printed = []
    for block in blocks(DOCS / "quickstart.md"):
        if block.language == "python":
            with (user.folder / block.title).open("a") as file:
                file.write(f"\n{block.text}")
            continue
        for command in block.text.splitlines():
            if command.endswith("--reload"):
                user.leave_running(command, until="Hello, schedule!")
            elif command.endswith("runserver"):
                user.leave_running(f"{command} {HOST}:{port}", until="Quit the server")
            elif command.endswith("createsuperuser"):
                user.run(f"{command} --noinput")
            else:
                printed.append(user.run(re.sub(r"/path/to/\S+", shlex.quote(source), command)))
    return "".join(printed)


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex((HOST, port)) == 0


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_quick_start_works_from_a_clean_install(kind, user, request):
    source = str(request.getfixturevalue("wheel")) if kind == "wheel" else f"git+{ROOT.as_uri()}"
    port = free_port()
    printed = follow_the_quick_start(user, source, port)
    assert re.search(r"(?s)Hello, Ada!.*is dead.*Replayed 1 job.*Imported tea,3", printed)
    assert "WARNINGS" not in printed

    site = f"http://{HOST}:{port}"
    wait_for(lambda: is_listening(port))
    index = user.log_in(f"{site}/admin/login/")
    named = re.findall(r"<http://127.0.0.1:8000(\S+)>", (DOCS / "quickstart.md").read_text())
    linked = re.findall(r'href="(/admin/django_leasejobs/[^"]*)"', index)
    pages = {path: user.visit(site + path) for path in {*named, *linked}}
    assert "/leasejobs/health/" in pages
    assert "shop.jobs.greet" in pages["/admin/django_leasejobs/job/"]
    static = set(re.findall(r'"(/static/[^"]+)"', "".join(pages.values())))
    assert any("leasejobs" in path for path in static)
    for path in static:
        assert user.visit(site + path)


def test_wheel_holds_the_whole_package_and_nothing_else(wheel):
    files = (ROOT / "django_leasejobs").rglob("*")
    wanted = {str(f.relative_to(ROOT)) for f in files if f.is_file() and f.suffix != ".pyc"}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == wanted


def test_mypy_rejects_wrong_arguments_and_only_those(user, wheel):
    sample = textwrap.dedent("""\
        from django_leasejobs import job

        @job
        def bare(account: int, period: str = "") -> int: return account

        @job(queue="billing", timeout=None)
        async def called(account: int) -> None: ...

        @job(max_atempts=3)  # wrong
        def misspelled() -> None: ...

        async def main() -> None:
            number: int = bare(4)
            text: str = bare(4)  # wrong
            bare.enqueue(4, period="2027-01")
            bare.enqueue("4")  # wrong
            bare.enqueue()  # wrong
            bare.enqueue(4, peroid="2027-01")  # wrong
            called.using(delay=5).enqueue(4)
            called.using(delay=5).enqueue("4")  # wrong
            called.bind("4")  # wrong
            await called.aenqueue(4)
            await called.aenqueue(4, 5)  # wrong
    """)
    (user.folder / "sample.py").write_text(sample)
    user.run(f"pip install {shlex.quote(str(wheel))}")
    command = [sys.executable, "-m", "mypy", "--python-executable", user.python, "sample.py"]
    done = subprocess.run(command, cwd=user.folder, capture_output=True, text=True, check=False)
    rejected = {int(line) for line in re.findall(r"sample.py:(\d+): error", done.stdout)}
    wrong = {n for n, line in enumerate(sample.splitlines(), 1) if line.endswith("# wrong")}
    assert rejected == wrong, done.stdout + done.stderr
