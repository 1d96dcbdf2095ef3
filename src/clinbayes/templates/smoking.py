"""A random-effects network meta-analysis of a binary outcome, from a row for each arm."""

from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm

import clinbayes as cb

# EDIT: the data file, and what each of its columns holds. The treatment in the first row is the reference.
FILE = Path(__file__).with_name("smoking.csv")
COLUMNS = {"study": "label", "treatment": "label", "events": "count out of patients", "patients": "count"}


def priors(count: int) -> tuple[Any, Any, Any]:  # EDIT: the priors, on the scale of log odds.
    # Correlated like this, every contrast has the same prior, whatever the reference.
    correlated = np.linalg.cholesky((1 + np.eye(count)) / 2)
    d = pm.Deterministic("d", correlated @ pm.Normal("effect", 0, 4, dims="treatment"), dims="treatment")
    return pm.Normal("baseline", 0, 10, dims="study"), d, pm.HalfNormal("tau", 0.5)


def model(data: Any, priors: Any = priors) -> pm.Model:  # EDIT: the model.
    others = data.treatment.cat.categories[1:]
    with pm.Model(coords={"study": data.study.cat.categories, "treatment": others, "arm": data.index}) as network:
        baseline, d, tau = priors(len(others))
        given = pm.Data("given", (data.treatment.to_numpy()[:, None] == others.to_numpy()).astype(float))
        # An error for each arm gives each contrast the SD tau, and a multi-arm trial's a correlation of 0.5.
        error = tau / np.sqrt(2) * pm.Normal("z", 0, 1, dims="arm")
        log_odds = baseline[pm.Data("trial", data.study.cat.codes)] + given @ d + error
        pm.Binomial("events", n=pm.Data("patients", data.patients), logit_p=log_odds, observed=data.events, dims="arm")
        pm.Deterministic("or", pm.math.exp(d), dims="treatment")
    return network


def run(title: str = "", **options: Any) -> cb.Report:
    data = cb.read_data(FILE, COLUMNS)
    return cb.analyse(  # EDIT: the labels, title and question. The first quantity is the headline.
        model(data),
        {"or": f"Odds ratio against {data.treatment.iloc[0]}", "tau": "SD of the log odds ratio between studies"},
        thresholds={"or": [1]},
        title=title or "Network meta-analysis",
        question="How does each treatment compare with the reference?",
        code=[priors, model],
        reading=data.attrs["reading"],
        **options,
    )


if __name__ == "__main__":
    cb.main(run)
