"""Historical control arms, and the prediction for a new one: the meta-analytic-predictive prior."""

from pathlib import Path
from typing import Any

import pymc as pm

import clinbayes as cb

# EDIT: the data file, and what each of its columns holds.
FILE = Path(__file__).with_name("spondylitis.csv")
COLUMNS = {"study": "name", "responders": "count out of patients", "patients": "count"}


def model(data: Any) -> pm.Model:  # EDIT: the model, and the priors on the mean and SD of the log odds.
    with pm.Model(coords={"study": data.study}) as history:
        mu, tau = pm.Normal("mu", 0, sigma=2), pm.HalfNormal("tau", 1)
        log_odds = mu + tau * pm.Normal("z", 0, 1, dims="study")
        patients = pm.Data("patients", data.patients)
        pm.Binomial("responders", n=patients, logit_p=log_odds, observed=data.responders, dims="study")
        pm.Deterministic("prediction", pm.math.sigmoid(mu + tau * pm.Normal("z_new", 0, 1)))
    return history


def run(title: str = "", **options: Any) -> cb.Report:
    data = cb.read_data(FILE, COLUMNS)
    return cb.analyse(  # EDIT: the labels, title and question. The first quantity is the headline.
        model(data),
        {"prediction": "Response in a new control arm", "tau": "SD of the log odds between studies"},
        percent=["prediction"],
        title=title or "Historical control arms",
        question="What response can be expected in a new control arm?",
        code=[model],
        reading=data.attrs["reading"],
        **options,
    )


if __name__ == "__main__":
    cb.main(run)
