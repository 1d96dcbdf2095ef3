"""Meta-analysis"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import clinbayes as cb
from benchmarks.harness import CLINBAYES, Row, has_r, in_process, in_r, whole_process
from clinbayes.reports.report import Table

PRIORS = {"mu_prior": "normal(mean=0, sd=4)", "tau_prior": "halfnormal(scale=0.5)"}
# bayesmeta's default accuracy is about 1e-3, and ours 1e-5. Both give shrunken effects and Bayes factors.
FIT = "bayesmeta(d$yi, d$sei, mu.prior.mean=0, mu.prior.sd=4, tau.prior=function(t) dhalfnormal(t, scale=0.5))"
LOAD = "suppressMessages(library(bayesmeta)); "


def estimates(count):
    rng = np.random.default_rng(1)
    se = rng.uniform(0.1, 0.5, count)
    return pd.DataFrame({"yi": rng.normal(-0.3, np.hypot(se, 0.3)), "sei": se, "dose": rng.uniform(0, 10, count)})


def sparse(count):
    rng = np.random.default_rng(1)
    size, dose = rng.integers(20, 400, count), rng.uniform(0, 10, count)
    events = rng.binomial(size, 0.015), rng.binomial(size, 0.02)
    return pd.DataFrame({"ai": events[0], "n1i": size, "ci": events[1], "n2i": size, "dose": dose})


def measure():
    installed = has_r("bayesmeta")
    for count, target in ((6, 100), (100, 10_000)):
        data = estimates(count)[["yi", "sei"]]
        peer = in_r(f"{LOAD}system.time({FIT})[['elapsed']]", **data.to_dict("list")) if installed else None
        ours = in_process(
            lambda data=data: len(cb.meta(data, measure="or", **PRIORS).blocks(Table)["studies"].rows), 30
        )
        yield Row(f"`meta` in Python, {count} studies", ours, None, "bayesmeta", peer, target)
        ours = in_process(lambda data=data: cb.meta(data, measure="or", **PRIORS).to_json())
        yield Row("The same with six other priors and the classical estimates", ours, None, "bayesmeta", peer)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "studies.csv")

        def command(data, *options, measure="or"):
            data.to_csv(path, index=False)
            return whole_process([*CLINBAYES, "meta", path, "--measure", measure, *options])

        ours, script = command(estimates(6)), f"{LOAD}d <- read.csv('{path}'); print({FIT})"
        peer = whole_process(["Rscript", "-e", script])[0] if installed else None
        yield Row("`meta`, 6 studies", *ours, "Rscript", peer, 2)
        for count in (1000, 10_000):
            yield Row(f"`meta`, {count:,} studies", *command(estimates(count)))
        for count in (15, 150):
            everything = "--moderator", "dose", "--leave-one-out", "--cumulative", "--report", path.with_suffix(".html")
            yield Row(f"`meta`, {count} studies, refits and HTML report", *command(estimates(count), *everything))
        for count in (10, 100):
            yield Row(f"`meta`, {count} sparse studies, exact", *command(sparse(count)))
            yield Row("The same with a moderator", *command(sparse(count), "--moderator", "dose"))
        for each in ("or", "rr", "rd"):
            found = command(sparse(100), "--leave-one-out", measure=each)
            yield Row(
                f"`meta --measure {each}`, 100 sparse studies, leave-one-out", *found, note="The aim is under 5 s."
            )
        for count in (18, 1000):
            arm = sparse(count)[["ai", "n1i"]].set_axis(["xi", "ni"], axis=1)
            yield Row(f"`meta`, {count:,} proportions", *command(arm, measure="proportion"))
    yield Row("`meta` in Python, 10 sparse studies, exact", in_process(lambda: cb.meta(sparse(10))))
