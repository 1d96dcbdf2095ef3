"""When the machine or the call is at fault, the message says so and the status is not that of a failed check."""

import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

import pytest

import clinbayes as cb
from clinbayes.core import progress

PROPORTION = [sys.executable, "-m", "clinbayes", "proportion", "9/20"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_has_a_message_and_a_status_of_its_own():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(PROPORTION, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (3, "Error: No space left on device\n")


@pytest.mark.parametrize(
    "arguments",
    [
        ["meta", "x" * 300 + ".csv"],
        ["proportion", "9/20", "--report", "x" * 300 + ".html"],
        ["template", "rats", "x" * 300],
    ],
)
def test_a_very_long_file_name_is_a_message(cli, arguments):
    done = cli(*arguments)
    assert done.status in (2, 3)
    assert "too long" in done.err


def test_a_report_prints_on_a_windows_console():
    script = "import clinbayes as cb; print(cb.meta('examples/invented_trials.csv'), cb.proportion('9/20', null=0.5))"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert done.returncode == 0
    assert "Meta-analysis" in done.stdout.decode("cp1252")


@pytest.mark.parametrize(
    "analysis",
    [
        lambda: cb.proportion("9/20"),
        lambda: cb.trial("44/124", "57/125"),
        lambda: cb.meta("examples/invented_trials.csv"),
        lambda: cb.rates("examples/wards.csv"),
        lambda: cb.crm_next(cb.crm.Design(skeleton=[0.05, 0.12, 0.25], target=0.25), "1NNN 2NTN"),
    ],
)
def test_a_pickled_report_says_the_same(analysis):
    report = analysis()
    restored = pickle.loads(pickle.dumps(report))
    assert (str(restored), restored.to_json()) == (str(report), report.to_json())


def test_a_mistyped_keyword_is_named():
    with pytest.raises(TypeError, match=r"'treshold'\. Did you mean 'threshold"):
        cb.proportion("9/20", treshold=0.5)


def test_help_gives_the_default_in_the_function_s_signature(capsys):
    from clinbayes.cli import run

    with pytest.raises(SystemExit):
        run(["ordinal", "--help"])
    assert "0.95" in capsys.readouterr().out


@pytest.mark.parametrize("terminal", [True, False])
def test_a_long_run_shows_its_progress_on_a_terminal_alone(capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(progress, "PATIENCE", 0)
    with progress.stage("Analysing"), progress.stage("Sampling"):
        time.sleep(1.2)
    shown = capsys.readouterr().err
    assert ("Sampling: " in shown and shown.endswith(" \r")) if terminal else not shown
