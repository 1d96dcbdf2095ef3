"""A two-arm trial with a binary outcome: the risk ratio, under several priors."""

from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm

import clinbayes as cb

# EDIT: the data file, and what each of its columns holds. The control arm is listed first.
FILE = Path(__file__).with_name("eolia.csv")
COLUMNS = {"arm": ["Control", "ECMO"], "deaths": "count out of patients", "patients": "count"}
# EDIT: the priors on the log risk ratio. The first is the primary one.
PRIORS = {
    "Weakly informative": cb.priors.Normal(0, sd=2),
    "Enthusiastic": cb.priors.Normal(np.log(0.67), sd=0.25),
    "Sceptical": cb.priors.Normal(0, sd=0.24),
}


def model(data: Any, prior: cb.Prior) -> pm.Model:  # EDIT: the model.
    arms = data.groupby("arm").sum()
    with pm.Model(coords={"arm": arms.index}) as trial:
        log_rr = prior.to_pymc("log_rr")
        # The two risks have this ratio, and their pooled value has a uniform prior.
        risk = pm.Deterministic("risk", cb.arm_risks(log_rr, arms.patients), dims="arm")
        pm.Deterministic("rr", pm.math.exp(log_rr))
        pm.Deterministic("difference", risk[1] - risk[0])
        pm.Binomial("deaths", n=pm.Data("patients", arms.patients), p=risk, observed=arms.deaths, dims="arm")
    return trial


def run(title: str = "", **options: Any) -> cb.Report:
    data = cb.read_data(FILE, COLUMNS)
    return cb.analyse(  # EDIT: the labels, title and question. The first quantity is the headline.
        model(data, next(iter(PRIORS.values()))),
        {"rr": "Risk ratio", "difference": "Risk difference", "risk": "Risk of death"},
        thresholds={"rr": [1, 0.9, 0.8]},
        percent=["difference", "risk"],
        priors={label: {"log_rr": prior} for label, prior in PRIORS.items()},
        title=title or "Deaths: {1} against {0}".format(*COLUMNS["arm"]),
        question=f"Does {COLUMNS['arm'][1]} lower the risk of death?",
        code=model,
        reading=data.attrs["reading"],
        **options,
    )


if __name__ == "__main__":
    cb.main(run)
