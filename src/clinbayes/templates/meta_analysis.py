"""A random-effects meta-analysis of estimates and their standard errors."""

from pathlib import Path
from typing import Any

import pymc as pm

import clinbayes as cb

# EDIT: the data file, and what each of its columns holds. Give a ratio as its logarithm.
FILE = Path(__file__).with_name("meta_analysis.csv")
COLUMNS = {"study": "name", "estimate": "number", "se": "positive"}


def model(data: Any) -> pm.Model:  # EDIT: the model. These priors suit the logarithm of a ratio.
    with pm.Model(coords={"study": data.study.cat.categories}) as random_effects:
        mu = pm.Normal("mu", 0, sigma=4)
        tau = pm.HalfNormal("tau", 0.5)
        theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", 0, 1, dims="study"), dims="study")
        study = pm.Data("study_index", data.study.cat.codes)
        pm.Normal("y", theta[study], pm.Data("se", data.se), observed=data.estimate)
    return random_effects


def run(title: str = "", **options: Any) -> cb.Report:
    data = cb.read_data(FILE, COLUMNS)
    return cb.analyse(  # EDIT: the labels, title and question. The first quantity is the headline.
        model(data),
        {"exp(mu)": "Pooled odds ratio", "tau": "SD of the log odds ratios", "exp(theta)": "Odds ratio"},
        thresholds={"exp(mu)": 1},
        title=title or "Meta-analysis",
        question="What is the treatment's effect, across the studies?",
        code=model,
        reading=data.attrs["reading"],
        **options,
    )


if __name__ == "__main__":
    cb.main(run)
