"""`runjobs` refuses a bad flag before it does anything, and says what would do."""

import socket

import pytest
from django.core.management import CommandError, call_command

from django_leasejobs.models import Worker
from tests.support.system import HOST

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        (["--concurrency=0"], "--concurrency must be a whole number from 1 to 1,000"),
        (["--async-concurrency=0"], "--async-concurrency must be a whole number from 1 to 50,000"),
        (["--async-concurrency=50001"], "--async-concurrency must be a whole number from 1 to"),
        (["--inline", "--async-concurrency=9"], "takes no --async-concurrency"),
        (["--processes=257"], "--processes must be a whole number from 1 to 256"),
        (["--processes=two"], "--processes: invalid int value"),
        (["--lease=0.5"], "--lease must be between 1 seconds"),
        (["--lease=nan"], "'nan' is not a time such as 30, 30s or 5m"),
        (["--grace=-1"], "--grace must be between 0 seconds"),
        (["--grace=5 parsecs"], "is not a time"),
        (["--max-jobs=0"], "--max-jobs must be a whole number from 1"),
        (["--max-memory=lots"], "'lots' is not a size such as 512, 512MB or 2GB"),
        (["--max-memory=0"], "--max-memory must be a whole number from 1"),
        (["--queues=,"], "--queues names no queue"),
        (["--health-port=70000"], "--health-port must be a whole number from 1 to 65,535"),
        (["--health-host=127.0.0.1"], "--health-host needs --health-port"),
        (["--health-port=8001", "--health-host= "], "--health-host is empty"),
        (["--heartbeat-file=."], "is a directory"),
        (["--reload", "--burst"], "Choose one"),
        (["--inline", "--concurrency=8"], "one job at a time, so it takes no --concurrency"),
        (["--inline", "--processes=2"], "takes no --processes"),
        (["--inline", "--max-jobs=5"], "no runner to replace, so it takes no --max-jobs"),
        (["--inline", "--max-memory=1GB"], "takes no --max-memory"),
    ],
)
def test_a_bad_flag_is_refused_by_name(flags, told):
    with pytest.raises(CommandError, match=told):
        call_command("runjobs", "--burst", *flags)


@pytest.mark.parametrize("host", [[], ["--health-host", "localhost"]])
def test_a_health_port_that_is_taken_is_refused(host):
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
        told = f"port {port} of {host[1] if host else HOST}: Address already in use"
        with pytest.raises(CommandError, match=told):
            call_command("runjobs", "--burst", f"--health-port={port}", *host)
    assert not Worker.objects.exists()


def test_a_heartbeat_file_that_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(CommandError, match=r"--heartbeat-file: cannot write .*No such file"):
        call_command("runjobs", "--burst", f"--heartbeat-file={tmp_path}/missing/alive")


def test_times_and_sizes_may_carry_units(workers):
    worker = workers.burst("--lease", "2m", "--grace", "10 s", "--max-memory", "1.5GiB")
    assert "lease 2 min, grace 10 s" in worker.output
