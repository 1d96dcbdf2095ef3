"""Timing, side by side. Each feature's module has ``measure()``, which yields `Row`s."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache

CLINBAYES = [sys.executable, "-m", "clinbayes"]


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
    peaks = []

    def run():
        child = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env=os.environ | (env or {}))
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise RuntimeError(f"{command} ended with status {child.returncode}")
        peaks.append(usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))

    if warm_up:
        run()
    return statistics.median(_seconds(run) for _ in range(repeats)), peaks[-1]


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
