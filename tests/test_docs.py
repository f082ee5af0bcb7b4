"""The manual's samples run, and it names all that is public."""

import inspect
import re
import subprocess
import sys
import tomllib
from argparse import _SubParsersAction
from importlib import import_module

import pytest
import yaml
from django.conf import settings
from django.core.management import BaseCommand, load_command_class

import django_leasejobs
from django_leasejobs import conf
from django_leasejobs.core.options import JobOptions
from tests.manual import DOCS, blocks
from tests.support.workers import ROOT, environment

PAGES = [*sorted(DOCS.rglob("*.md")), ROOT / "README.md"]
# Modules all of whose exports are public. Of any other, only what the reference lists is.
PUBLIC = [
    "",
    ".actions",
    ".admin",
    ".backend",
    ".exceptions",
    ".middleware",
    ".signals",
    ".testing",
]


def runnable(page):
    return any(block.language == "python" and block.title is None for block in blocks(page))


def run_samples(page):
    project = {
        "INSTALLED_APPS": [*settings.INSTALLED_APPS, "invoicing"],
        "TASKS": {"default": {"BACKEND": "django_leasejobs.backend.LeaseJobsBackend"}},
    }
    return subprocess.run(
        [sys.executable, "-m", "tests.manual", page],
        cwd=ROOT,
        env=environment(settings=project, env={"PYTHONPATH": str(ROOT / "testproject")}),
        capture_output=True,
        text=True,
        check=False,
    )


def unmentioned(names, *pages):
    """The names that stand in no code span of these pages."""
    spans = " ".join(re.findall(r"`([^`\n]+)`", "".join(page.read_text() for page in pages)))
    return sorted(set(names) - set(re.findall(r"[\w-]+", spans)))


def reference():
    """The names that the reference lists, by the module that its heading names."""
    listed = {}
    for section in re.split(r"^#+ ", (DOCS / "reference.md").read_text(), flags=re.MULTILINE):
        if module := re.match(r"`(django_leasejobs[\w.]*)`", section):
            cells = " ".join(re.findall(r"^\| ([^|]+)", section, re.MULTILINE))
            listed[module[1]] = set(re.findall(r"`(\w+)[^`]*`", cells))
    return listed


@pytest.mark.parametrize("page", [*filter(runnable, PAGES)], ids=lambda page: page.name)
def test_samples_run(page, transactional_db):
    done = run_samples(page)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("sample", ["assert 1 == 2", "def test_it(): assert 1 == 2"])
def test_a_wrong_sample_is_caught_with_its_line(sample, transactional_db, tmp_path):
    (page := tmp_path / "page.md").write_text(f"# Page\n\n```python\n{sample}\n```\n")
    done = run_samples(page)
    assert done.returncode == 1
    assert 'page.md", line 4' in done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_samples_that_cannot_run_parse(page):
    for block in blocks(page):
        if block.language == "python":
            compile("\n" * block.lines_above + block.text, page, "exec")
        elif block.language == "yaml":
            list(yaml.safe_load_all(block.text))


@pytest.mark.parametrize("suffix", PUBLIC)
def test_reference_lists_every_public_name(suffix):
    module = import_module(f"django_leasejobs{suffix}")
    names = getattr(module, "__all__", None) or [
        name
        for name, value in inspect.getmembers(module, inspect.isclass)
        if value.__module__ == module.__name__
    ]
    assert reference()[module.__name__] == set(names)


def test_all_that_the_reference_lists_exists():
    for module, names in reference().items():
        assert names <= set(dir(import_module(module))), module


def test_every_option_and_member_is_explained():
    members = [*vars(django_leasejobs.Handler), *vars(django_leasejobs.CurrentJob)]
    names = [*JobOptions.__annotations__, *(name for name in members if name[0] != "_")]
    assert unmentioned(names, DOCS / "writing-jobs.md", DOCS / "running-job.md") == []


def test_reference_lists_every_setting():
    assert unmentioned(conf._READERS, DOCS / "reference.md") == []


def test_reference_lists_exactly_the_system_checks():
    def ids(text):
        return set(re.findall(r"\b[EW]0\d\d\b", text))

    files = [
        *ROOT.glob("django_leasejobs/checks/*.py"),
        *ROOT.glob("django_leasejobs/backend/*.py"),
    ]
    source = "".join(file.read_text() for file in files)
    assert ids((DOCS / "reference.md").read_text()) == ids(source) != set()


def test_every_subcommand_and_flag_is_documented():
    def words(parser):
        for action in parser._actions:
            yield from action.option_strings
            if isinstance(action, _SubParsersAction):
                yield from action.choices
                for subparser in action.choices.values():
                    yield from words(subparser)

    commands = [load_command_class("django_leasejobs", name) for name in ("runjobs", "leasejobs")]
    ours = {word for command in commands for word in words(command.create_parser("", ""))}
    ours -= set(words(BaseCommand().create_parser("", "")))
    assert "--dry-run" in ours
    assert unmentioned(ours, DOCS / "workers.md", DOCS / "command-line.md") == []


def test_tox_pins_the_lowest_stated_version_of_each_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    stated = project["dependencies"] + [
        each for extra in extras.keys() - {"test", "dev"} for each in extras[extra]
    ]
    pinned = (ROOT / "tox.ini").read_text().split()
    assert [each for each in stated if each.split(",")[0].replace(">=", "==") not in pinned] == []
