"""Write frozen/ with release 1's code from git history: python -m tests.release1.freeze

Run it only to cover more of release 1. Needs PostgreSQL's server binaries.
"""

import json
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.postgres import Server, find_binaries

from .project import FROZEN, export_release_1, new_project


def dump(project):
    """The schema and the rows, as SQL."""
    if not project.url:
        with project.connect() as connection:
            return "\n".join(connection.iterdump()) + "\n"
    options = ["--no-owner", "--no-privileges", "--rows-per-insert=1000"]
    text = subprocess.check_output([find_binaries() / "pg_dump", *options, project.url], text=True)
    # Comments, blank lines, and commands that only psql reads.
    return re.sub(r"(?m)^(--.*|\\(un)?restrict .*|)\n", "", text)


def as_json(mapping):
    """One entry on each line."""
    lines = (f"{json.dumps(k)}: {json.dumps(v, ensure_ascii=False)}" for k, v in mapping.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def save(name, text, scratch):
    """Tracebacks and workers' names tell of the machine, which is taken out."""
    text = re.sub(rf"{re.escape(str(scratch))}/\w+", "/srv/shop", text)
    text = text.replace(sys.prefix, "/srv/venv").replace(sys.base_prefix, "/usr")
    text = re.sub(rf"\b{re.escape(socket.gethostname())}\b", "app1", text)
    (FROZEN / name).write_text(text, encoding="utf-8")


def main():
    with tempfile.TemporaryDirectory() as name, Server() as server:
        scratch = Path(name)
        code = export_release_1(scratch / "release1")
        with new_project(scratch / "interface", server.url) as project:
            facts = project.describe_interface(code)
            save("interface.json", as_json(facts), scratch)
        for vendor, url in {"postgresql": server.url, "sqlite": "none"}.items():
            with new_project(scratch / vendor, url) as project:
                project.manage("migrate", code=code)
                ids = project.call("writing.write", code=code, BROKEN=True)
                save(f"{vendor}.sql", dump(project), scratch)
                reading = project.call("reading.read", ids, code=code)
                save(f"{vendor}.json", as_json({"ids": ids} | reading), scratch)


if __name__ == "__main__":
    main()
