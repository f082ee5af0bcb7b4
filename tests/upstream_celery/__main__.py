"""Run Celery's own integration tests for tasks and canvas against `runjobs`.

They come from the source release of the installed Celery, which this downloads. They run unchanged,
and with no reruns. Other arguments go to pytest, such as `-n4` or `-k chord`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.support.workers import ROOT

FILES = ["test_tasks.py", "test_canvas.py", "test_group_chains.py"]


def download(directory):
    """Unpack the tests alone, so that they import the installed Celery."""
    wanted = [f"celery=={version('celery')}", "--no-deps", "--no-binary=celery"]
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", directory]
    subprocess.run([*pip, *wanted], check=True)
    [path] = directory.glob("celery-*.tar.gz")
    top = path.name.removesuffix(".tar.gz")
    members = [f"{top}/t", f"{top}/pyproject.toml"]
    subprocess.run(["tar", "-xzf", path, "-C", directory, *members], check=True)
    return directory / top


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--as-redis",
        action="store_true",
        help="also run the tests that ask for Redis as the backend; most only record calls there",
    )
    options, rest = parser.parse_known_args()
    broker, backend = "leasejobs://", "redis-in-name://" if options.as_redis else "leasejobs://"
    with tempfile.TemporaryDirectory(prefix="leasejobs-celery-") as directory:
        source = download(Path(directory))
        env = os.environ | {
            "PYTHONPATH": os.pathsep.join([str(source), str(ROOT)]),
            "DJANGO_SETTINGS_MODULE": "tests.settings",
            "TEST_BROKER": broker,
            "TEST_BACKEND": backend,
            # An app that a test leaves unconfigured would look for a broker on this machine.
            "CELERY_BROKER_URL": broker,
            "CELERY_RESULT_BACKEND": backend,
        }
        plugins = ["no:django", "no:randomly", "no:rerunfailures"]
        plugins += ["celery.contrib.pytest", "tests.upstream_celery.plugin"]
        command = [sys.executable, "-m", "pytest", *(f"-p{plugin}" for plugin in plugins)]
        files = [f"t/integration/{name}" for name in FILES]
        return subprocess.call([*command, *files, *rest], cwd=source, env=env)


if __name__ == "__main__":
    sys.exit(main())
