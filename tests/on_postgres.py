"""`python -m tests.on_postgres MAJOR [pytest's arguments]`: test on conda-forge's PostgreSQL."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path


def main(major, *arguments):
    if not shutil.which("micromamba"):
        sys.exit("This needs micromamba on PATH, to install PostgreSQL from conda-forge.")
    # Not in tox's directory, which is closed to the user that the server runs as under root.
    with tempfile.TemporaryDirectory(prefix="leasejobs-conda-") as directory:
        Path(directory).chmod(0o755)
        prefix = Path(directory, "postgres")
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", prefix]
        channel = ["--override-channels", "--channel", "conda-forge"]
        subprocess.run([*create, *channel, f"postgresql={major}"], check=True)
        subprocess.run([prefix / "bin" / "postgres", "--version"], check=True)
        chosen = {"LEASEJOBS_TEST_POSTGRES": "", "LEASEJOBS_TEST_POSTGRES_BIN": str(prefix / "bin")}
        command = [sys.executable, "-m", "pytest", *arguments]
        return subprocess.run(command, env=os.environ | chosen, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
