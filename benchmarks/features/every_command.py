"""Every command, at a usual size and at ten times that"""

import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import invented
from benchmarks.harness import CLINBAYES, cold, whole_process
from clinbayes.core.text import number

HEADINGS = ["Job", "Command, cold", "Command, warm", "With Word", "Python, first", "Python, again", "Peak MB"]

# The command's own parser gives the function and its keywords, and then the function is timed.
IN_PYTHON = """
import importlib, sys, time
start = time.perf_counter()
from clinbayes.cli.outputs import Outputs
from clinbayes.cli.parser import Parser
importlib.import_module(f"clinbayes.cli.commands.{sys.argv[1]}").configure(parser := Parser())
keywords = vars(parser.parse_args(sys.argv[2:]))
function, _ = keywords.pop("run"), Outputs.take(keywords)
str(function(**keywords))
first = time.perf_counter()
str(function(**keywords))
print([first - start, time.perf_counter() - first])
"""

ARMS = "trial FILE --arm arm --control placebo --outcome harmful"
ADJUSTED = f"{ARMS} --covariate age --covariate sex --centre site"
REPEATED = f"{ARMS} --kind repeated --endpoint score --subject patient --visit week --baseline baseline"
LEVELS = "--column level=outcome --levels 'dead,ventilated,in hospital,home'"
ORDINAL = f"ordinal FILE {LEVELS} --control placebo --covariate age --centre site"
DOSES = "--target 0.25 --doses 10,20,40,80,160"
SKELETON = "--skeleton 0.04,0.11,0.25,0.42,0.58"
TRUTH = "--truth 0.03,0.1,0.22,0.38,0.55"


def files(times):
    """Each job that reads a file: its name, its command, and how to invent the file."""
    n = 450 * times
    for kind, options in {
        "binary": "--endpoint relapse --subgroup sex",
        "continuous": "--endpoint score",
        "count": "--endpoint attacks",
        "survival": "--endpoint died --time days --horizon 365",
    }.items():
        yield f"`trial`, {kind}, {n:,} patients", f"{ADJUSTED} --kind {kind} {options}", invented.patients, n
    yield f"`trial`, eight visits, {120 * times:,} patients", REPEATED, invented.visits, 120 * times
    yield f"`ordinal`, {n:,} patients", ORDINAL, invented.patients, n
    k = 17 * times
    yield f"`meta`, {k} studies' counts", "meta FILE --measure rr --outcome harmful", invented.studies, k
    yield f"`meta --moderator`, {k} studies", "meta FILE --moderator dose", invented.studies, k
    yield f"`meta --bias`, {k} studies", "meta FILE --bias positive", invented.estimates, k
    size = (30, 6) if times == 1 else (300, 14)
    yield (
        "`network`, {} trials of {} treatments".format(*size),
        "network FILE --outcome harmful",
        invented.network,
        *size,
    )
    yield f"`borrow`, {7 * times} studies", "borrow FILE --column study=name", invented.units, 7 * times
    yield f"`rates`, {35 * times} units", "rates FILE", invented.units, 35 * times
    yield f"`rates --covariate`, {35 * times} units", "rates FILE --covariate kind", invented.units, 35 * times
    yield f"`growth`, {55 * times} subjects", "growth FILE", invented.weights, 55 * times
    yield f"`crm next`, {21 * times} patients", f"crm next FILE {SKELETON} {DOSES}", invented.doses, 21 * times
    yield f"`boin next`, {21 * times} patients", f"boin next FILE {DOSES}", invented.doses, 21 * times


def numbers(times):
    """Each job that takes numbers alone: its name and its command."""
    n, trials = 210 * times, 10_000 * times
    counts = f"--treatment {38 * times}/{n} --control {55 * times}/{n}"
    return {
        f"`trial`, counts, {2 * n:,} patients": f"trial {counts}",
        f"`trial`, means, {2 * n:,} patients": f"trial --means 31 33 --sds 9 11 --sizes {n} {n} --outcome harmful",
        f"`vaccine`, {84 * times} cases": f"vaccine --vaccine {17 * times}/{n * 9} --control {67 * times}/{n * 9}",
        f"`proportion`, {n:,} patients": f"proportion {38 * times}/{n}",
        f"`diagnose`, validated on {2 * n:,}": f"diagnose --sensitivity {181 * times}/{n} --specificity "
        f"{199 * times}/{n} --pretest 0.1",
        f"`prevalence`, {n * 9:,} people": f"prevalence {140 * times}/{n * 9} --sensitivity 88/97 "
        "--specificity 310/315",
        f"`size`, about {740 * times:,} patients": f"size --control 0.35 --treatment {0.35 - 0.1 / times**0.5:.3f} "
        "--power 0.8",
        f"`interim`, {4 * n:,} patients": f"interim {counts} --final {2 * n} {2 * n}",
        f"`sequential --power`, about {800 * times:,} patients": "sequential --looks 1,2,3 --control 0.35 --treatment "
        f"{0.35 - 0.1 / times**0.5:.3f} --calibrate 0.025 --power 0.8 --predictive-futility 0.1",
        f"`multiarm`, {trials:,} trials": "multiarm --truth 0.35,0.33,0.27 --with-control --looks 300,600,900,1200 "
        f"--adaptive --trials {trials}",
        f"`crm simulate`, {trials:,} trials": f"crm simulate {SKELETON} {DOSES} {TRUTH} --patients 30 "
        f"--trials {trials}",
        f"`boin simulate`, {21 * times} patients": f"boin simulate {DOSES} {TRUTH} --patients {21 * times}",
    }


def timed(job, line, folder):
    """One run of each, in seconds."""
    arguments = [str(folder / "data.csv") if word == "FILE" else word for word in shlex.split(line)]
    command, once = [*CLINBAYES, *arguments], {"repeats": 1, "warm_up": False}
    seconds = [cold(command)[0], *json.loads(subprocess.check_output([sys.executable, "-c", IN_PYTHON, *arguments]))]
    warm, _ = whole_process(command, **once)
    with_word, megabytes = whole_process([*command, "--report", folder / "report.docx"], **once)
    return [job, *(number(value, 2) for value in (seconds[0], warm, with_word, *seconds[1:])), f"{megabytes:.0f}"]


def measure():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for pair in zip(files(1), files(10), strict=True):
            for job, line, invent, *size in pair:
                invent(np.random.default_rng(size), *size).to_csv(folder / "data.csv", index=False)
                yield timed(job, line, folder)
        for pair in zip(numbers(1).items(), numbers(10).items(), strict=True):
            for job, line in pair:
                yield timed(job, line, folder)
        yield timed("`elicit`, quartiles", "elicit --quartiles 0.12 0.18 0.27 --support proportion", folder)
