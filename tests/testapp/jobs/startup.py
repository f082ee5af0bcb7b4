"""Handlers that report on the process that they run in."""

import json
import logging
import os
import subprocess
import sys

from django.conf import settings

from django_leasejobs import job


def describe_process():
    return {
        "setting": getattr(settings, "TOKEN", None),
        "variable": os.environ.get("GREETING"),
        "patched": getattr(json, "patched", 0),
        "directory": os.path.realpath("."),
        "path": sys.path,
        "arguments": sys.argv[1:],
        "flags": [list(sys.flags), sys.warnoptions, sys._xoptions],
    }


@job
def describe():
    logging.getLogger("project").warning("described")
    return describe_process()


@job(max_attempts=1)
def exit_with(status):
    os._exit(status)


@job
def leave_orphans(count):
    shell = ["sh", "-c", "sleep 1000 >/dev/null & echo $!"]
    return [int(subprocess.check_output(shell, start_new_session=n % 2)) for n in range(count)]
