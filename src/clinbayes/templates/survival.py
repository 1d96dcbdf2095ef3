"""Time to an event by arm: Weibull proportional hazards, with right censoring."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

import clinbayes as cb

# EDIT: the data file, and what its columns hold. The control is listed first, and event is 0 if censored.
FILE = Path(__file__).with_name("survival.csv")
COLUMNS = {"arm": ["control", "treatment"], "time": "positive", "event": "binary"}


def model(data: Any) -> pm.Model:  # EDIT: the priors and the model.
    treated = pd.get_dummies(data.arm, drop_first=True, dtype=float)
    with pm.Model(coords={"treatment": treated.columns}) as weibull:
        log_hr = pm.Normal("log_hr", 0, sigma=2, dims="treatment")
        shape = pm.LogNormal("shape", 0, sigma=0.5)
        baseline = pm.Normal("baseline", 0, sigma=5)  # the log of the mean cumulative hazard at the mean time
        relative = pm.math.exp(pm.Data("treated", treated) @ log_hr)
        hazard = pm.math.exp(baseline) * relative / relative.mean()
        scale = data.time.mean() * hazard ** (-1 / shape)
        limit = pm.Data("censored_at", np.where(data.event == 1, np.inf, data.time))
        pm.Censored("time", pm.Weibull.dist(shape, scale), lower=None, upper=limit, observed=data.time)
    return weibull


def run(title: str = "", **options: Any) -> cb.Report:
    data = cb.read_data(FILE, COLUMNS)
    return cb.analyse(  # EDIT: the labels, title and question. The first quantity is the headline.
        model(data),
        {"exp(log_hr)": "Hazard ratio", "shape": "Weibull shape"},
        thresholds={"exp(log_hr)": [1, 0.8]},
        title=title or f"Survival: {' and '.join(COLUMNS['arm'][1:])} against {COLUMNS['arm'][0]}",
        question=f"How does the hazard compare with that on {COLUMNS['arm'][0]}?",
        code=model,
        reading=data.attrs["reading"],
        **options,
    )


if __name__ == "__main__":
    cb.main(run)
