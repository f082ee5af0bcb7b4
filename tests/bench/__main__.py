"""Run the named benchmarks, or all of them: python -m tests.bench [--scale 0.1] [NAME ...]"""

import argparse
import subprocess
import sys

NAMES = ["peers", "enqueue", "drain", "recovery", "footprint", "async_jobs"]
NAMES += [
    "batches",
    "schedules",
    "health",
    "admin",
    "fairness",
    "workloads",
    "workflows",
    "releases",
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--scale", default="1")
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
options = parser.parse_args()
for name in options.names or NAMES:
    print(f"\n== {name}", flush=True)
    if subprocess.call([sys.executable, "-m", f"tests.bench.{name}", "--scale", options.scale]):
        sys.exit(f"{name} failed")
