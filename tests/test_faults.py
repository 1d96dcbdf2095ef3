"""Whole processes that are interrupted, or that share a cache."""

import json
import os
import signal
import subprocess
import sys
import time

DESIGN = "--skeleton", "0.05,0.12,0.25", "--target", "0.25"


def start(*arguments, cache):
    return subprocess.Popen(
        [sys.executable, "-m", "clinbayes", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={cache}"},
        # A background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def test_ctrl_c_leaves_the_old_report_and_no_partial_file(tmp_path):
    (folder := tmp_path / "out").mkdir()
    (report := folder / "report.html").write_text("yesterday's")
    long = "--patients", 200, "--cohort", 1, "--trials", 1_000_000, *["--truth", "0.1,0.2,0.3"] * 20
    run = start("crm", "simulate", *DESIGN, *long, "--report", report, cache=tmp_path)
    while run.poll() is None and not any(tmp_path.rglob("*.pickle")):  # until the computing has begun
        time.sleep(0.1)
    run.send_signal(signal.SIGINT)
    assert (*run.communicate(), run.returncode) == ("", "Interrupted.\n", 130)
    assert list(folder.iterdir()) == [report] and report.read_text() == "yesterday's"


def test_runs_share_a_cache_and_survive_its_damage(tmp_path):
    def together(count):
        line = (
            "ordinal",
            "--counts",
            "a=30,20,50",
            "--counts",
            "b=18,17,65",
            "--levels",
            "x,y,z",
            "--control",
            "a",
            "--json",
        )
        return [json.loads(run.communicate()[0]) for run in [start(*line, cache=tmp_path) for _ in range(count)]]

    results = together(2) + together(1)
    files = list(tmp_path.rglob("*.pickle"))
    assert files
    for file in files:
        file.write_bytes(file.read_bytes()[:100])
    assert results == 3 * together(1)
