"""Network meta-analysis"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import clinbayes as cb
from benchmarks import invented
from benchmarks.harness import CLINBAYES, Row, has_r, in_process, in_r, whole_process
from clinbayes.templates import smoking

# gemtc's defaults: 4 chains of 20,000 draws, after 5,000 of adaptation.
SMOKING = f"""
library(gemtc)
arms <- setNames(read.csv("{smoking.FILE}"), c("study", "treatment", "responders", "sampleSize"))
arms$treatment <- gsub("[^A-Za-z]", "_", arms$treatment)
network <- mtc.network(arms)
"""
ONE_FIT = "print(summary(mtc.run(mtc.model(network))))"
SPLITS = "print(summary(mtc.nodesplit(network)))"
ESTIMATES = """
library(gemtc)
network <- mtc.network(data.re = with(d, data.frame(study, treatment, diff = as.numeric(diff), std.err = se)))
invisible(capture.output(seconds <- system.time({ fit <- mtc.run(mtc.model(network)); summary(fit) })))
list(seconds = seconds[["elapsed"]], draws = min(coda::effectiveSize(fit$samples)))
"""
# Parkinson's disease, from NICE's Technical Support Document 2. A baseline arm has no difference.
PARKINSONS = {
    "study": [1, 1, 2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7],
    "treatment": list("ACABABDCDCDDEDE"),
    "diff": [None, -0.31, None, -1.7, None, -2.3, -0.9, None, -0.35, None, 0.55, None, -0.3, None, -0.3],
    "se": [0.504, 0.668, 0.282, 0.382, 0.505, 0.718, 0.695, 0.265, 0.442, 0.335, 0.555, 0.197, 0.274, 0.2, 0.32],
}


def measure():
    installed = has_r("gemtc")

    def gemtc(job):
        return whole_process(["Rscript", "-e", SMOKING + job], 1, warm_up=False)[0] if installed else None

    ours = whole_process([*CLINBAYES, "network", smoking.FILE, "--outcome", "desirable"])
    note = "Our time is for the whole report, with 20,000 effective draws, every node split and five other priors"
    yield Row("`network`, smoking cessation, beside one fit", *ours, "gemtc", gemtc(ONE_FIT), 2, note)
    note = "The same run of ours, with 5,000 effective draws for each split"
    yield Row("`network`, smoking cessation, with every node split", *ours, "gemtc", gemtc(SPLITS), 10, note)

    data = pd.DataFrame(PARKINSONS)
    theirs = in_r(ESTIMATES, **PARKINSONS) if installed else {"seconds": None, "draws": 0}
    note = "One fit, with its estimates and DIC. Ours is exact"
    note += f", and gemtc has {theirs['draws']:,.0f} effective draws at least" * installed
    seconds = in_process(lambda: cb.network(data), 21)
    yield Row("`network` in Python, 7 studies' estimates", seconds, None, "gemtc", theirs["seconds"], 100, note)
    seconds = in_process(lambda: cb.network(data, outcome="harmful").to_json())
    yield Row("The same, with ranks, node splits and other priors", seconds)

    with tempfile.TemporaryDirectory() as folder:
        invented.network(np.random.default_rng(1), 500, 25).to_csv(path := Path(folder, "large.csv"), index=False)
        timed = whole_process([*CLINBAYES, "network", path, "--outcome", "harmful"], 1, warm_up=False)
    note = "With every node split. The limits are 120 s and 2,000 MB"
    yield Row("`network`, 500 trials of 25 treatments", *timed, note=note)
