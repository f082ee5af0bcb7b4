"""The manual's commands and deployment files are ones that their readers accept."""

import configparser
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml
from django.core.management import load_command_class

from tests.manual import DOCS, blocks

COMMAND = re.compile(r"python manage\.py ((?:runjobs|leasejobs)\b.*)")


def parse(words):
    name, *arguments = words
    return load_command_class("django_leasejobs", name).create_parser("", "").parse_args(arguments)


def samples(language):
    return [block.text for block in blocks(DOCS / "deploying.md") if block.language == language]


def time_to_stop(command):
    """What the manual asks a process manager to allow the worker that this command starts."""
    assert command[1] == "manage.py"
    return parse(command[2:]).grace + 5


def test_every_command_in_a_sample_is_understood():
    lines = [
        line
        for page in DOCS.rglob("*.md")
        for block in blocks(page)
        for line in COMMAND.findall(block.text)
        if "SUBCOMMAND" not in line
    ]
    assert "runjobs --burst" in lines
    for line in lines:
        parse(shlex.split(re.split(r" [|>&]", line)[0], comments=True))


def test_compose_and_kubernetes_outwait_the_grace_and_probe_the_right_port():
    compose, deployment = map(yaml.safe_load, samples("yaml"))
    service = compose["services"]["worker"]
    assert int(service["stop_grace_period"].removesuffix("s")) >= time_to_stop(service["command"])

    template = deployment["spec"]["template"]
    assert deployment["spec"]["selector"]["matchLabels"] == template["metadata"]["labels"]
    [container] = template["spec"]["containers"]
    command = container["command"] + container["args"]
    assert template["spec"]["terminationGracePeriodSeconds"] >= time_to_stop(command)
    ports = {container[probe]["httpGet"]["port"] for probe in ("startupProbe", "livenessProbe")}
    assert ports == {parse(command[2:]).health_port}


def test_systemd_outwaits_the_grace():
    unit = configparser.ConfigParser()
    unit.read_string(*samples("ini"))
    service = unit["Service"]
    assert service.getint("TimeoutStopSec") >= time_to_stop(service["ExecStart"].split())


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_accepts_the_unit(tmp_path):
    [text] = samples("ini")
    unit = tmp_path / "sample-worker.service"
    unit.write_text(text.replace("/srv/app/venv/bin/python", sys.executable))
    done = subprocess.run(
        ["systemd-analyze", "verify", unit], capture_output=True, text=True, check=False
    )
    # It only warns of a key or a value that it does not know, and also of the machine's own units.
    assert (done.returncode, unit.name in done.stderr) == (0, False), done.stderr
