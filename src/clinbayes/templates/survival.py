"""Time to an event in two arms: Weibull proportional hazards, with right censoring."""

from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm

import clinbayes as cb

# EDIT: the data file, and what its columns hold. The control is listed first, and event is 0 if censored.
FILE = Path(__file__).with_name("survival.csv")
COLUMNS = {"arm": ["control", "treatment"], "time": "positive", "event": "binary"}


def model(data: Any) -> pm.Model:  # EDIT: the priors and the model.
    with pm.Model() as weibull:
        log_hr = pm.Normal("log_hr", 0, sigma=2)
        shape = pm.LogNormal("shape", 0, sigma=0.5)
        baseline = pm.Normal("baseline", 0, sigma=5)  # the log cumulative hazard at the mean follow-up
        treated = pm.Data("treated", (data.arm.cat.codes > 0).astype(float))
        log_hazard = baseline + log_hr * (treated - treated.mean())
        scale = data.time.mean() * pm.math.exp(-log_hazard / shape)
        limit = pm.Data("censored_at", np.where(data.event == 1, np.inf, data.time))
        pm.Censored("time", pm.Weibull.dist(shape, scale), lower=None, upper=limit, observed=data.time)
    return weibull


def run(**options: Any) -> cb.Report:
    data = cb.read_data(FILE, COLUMNS)
    return cb.analyse(  # EDIT: the labels. The first quantity is the headline.
        model(data),
        {"exp(log_hr)": "Hazard ratio", "shape": "Weibull shape"},
        thresholds={"exp(log_hr)": [1, 0.8]},
        title="Survival: {1} against {0}".format(*COLUMNS["arm"]),
        code=model,
        reading=data.attrs["reading"],
        **options,
    )


if __name__ == "__main__":
    cb.main(run)
