"""Timing, side by side. Each feature's module has ``measure()``, which yields `Row`s."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache

CLINBAYES = [sys.executable, "-m", "clinbayes"]

_LONG = 15  # seconds; a longer command is timed once

# A child inherits its parent's peak memory, so commands start from this small process.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print([time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss])
"""


@dataclass(frozen=True)
class Row:
    """Our seconds for a job and a peer's for the same job at equal accuracy; ``target`` is the least ratio."""

    job: str
    seconds: float
    megabytes: float | None = None
    peer: str = ""
    peer_seconds: float | None = None  # None with a named peer: it is not installed
    target: float | None = None
    note: str = ""


def in_process(job, repeats=5):
    """Median seconds of ``job()``, after one call to warm up."""
    job()
    return statistics.median(_seconds(job) for _ in range(repeats))


def whole_process(command, repeats=3, warm_up=True, env=None):
    """Median seconds and peak megabytes of a command, which must succeed."""
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    runs = []
    while len(runs) < warm_up + repeats and (len(runs) <= warm_up or runs[-1][0] < _LONG):
        runs.append(json.loads(subprocess.check_output(launch, env=os.environ | (env or {}))))
    runs = runs[warm_up:]
    return statistics.median(seconds for seconds, _ in runs), runs[-1][1] / (
        2**20 if sys.platform == "darwin" else 2**10
    )


def cold(command):
    """Seconds and peak megabytes with nothing in the compile cache."""
    with tempfile.TemporaryDirectory() as folder:
        return whole_process(
            command, 1, False, {"PYTENSOR_FLAGS": f"base_compiledir={folder}", "NUMBA_CACHE_DIR": folder}
        )


@cache
def has_r(*packages):
    """Whether R and these packages (and jsonlite) are installed."""
    load = ";".join(f"library({package})" for package in (*packages, "jsonlite"))
    return bool(shutil.which("Rscript")) and not subprocess.run(["Rscript", "-e", load], capture_output=True).returncode


def in_r(code, **data):
    """Run R code with ``data`` as the list ``d``, and return its last value."""
    script = (
        f'd <- jsonlite::fromJSON(file("stdin")); result <- local({{\n{code}\n}});'
        'cat("\\n", jsonlite::toJSON(result, auto_unbox = TRUE, digits = NA))'
    )
    payload = json.dumps(data, default=lambda value: value.tolist())
    done = subprocess.run(["Rscript", "-e", script], input=payload, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def _seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start
