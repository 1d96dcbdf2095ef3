"""Several arms against a control, on an ordered outcome: proportional odds."""

from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm

import clinbayes as cb

# EDIT: the data file, and what its columns hold. List the control arm first, and the worst outcome first.
FILE = Path(__file__).with_name("adaptive_trial.csv")
COLUMNS = {"arm": ["Control", "Tocilizumab", "Sarilumab"], "outcome": ["died", "survived"], "patients": "count"}


def model(data: Any, by_size: bool = False) -> pm.Model:  # EDIT: the priors and the model.
    counts = data.groupby(["arm", "outcome"], observed=False).patients.sum().unstack().to_numpy()
    arms, levels = counts.shape
    # The baseline lies among the arms. Unless it is weighted by their sizes, its prior tilts results with few events.
    weights = counts.sum(axis=1) / counts.sum() if by_size else np.full(arms, 1 / arms)
    with pm.Model(coords={"treatment": data.arm.cat.categories[1:]}) as ordered:
        # At the baseline, the levels are uniform Dirichlet: each takes a beta share of those not yet placed.
        hazard = pm.Beta("hazard", 1, np.arange(levels - 1, 0, -1))
        above = pm.math.exp(pm.math.cumsum(pm.math.log(1 - hazard)))
        log_or = pm.Normal("log_or", 0, sigma=2, dims="treatment")
        pm.Deterministic("or", pm.math.exp(log_or), dims="treatment")
        shift = (pm.Data("contrast", np.eye(arms)[:, 1:] - weights[1:]) * log_or).sum(axis=1, keepdims=True)
        better = pm.math.sigmoid(pm.math.logit(above) + shift)  # by arm, the chance of passing each level
        at_least = pm.math.concatenate([np.ones((arms, 1)), better, np.zeros((arms, 1))], axis=1)
        pm.Multinomial("patients", counts.sum(axis=1), at_least[:, :-1] - at_least[:, 1:], observed=counts)
    return ordered


def run(title: str = "", **options: Any) -> cb.Report:
    data = cb.read_data(FILE, COLUMNS)
    return cb.analyse(  # EDIT: the labels, title and question. The first quantity is the headline.
        model(data, by_size=True),
        {"or": "Odds ratio of a better outcome"},
        thresholds={"or": [1, 1.2]},
        title=title or f"Each arm against {data.arm.cat.categories[0]}",
        question=f"Does any arm give a better outcome than {data.arm.cat.categories[0]}?",
        code=model,
        reading=data.attrs["reading"],
        **options,
    )


if __name__ == "__main__":
    cb.main(run)
