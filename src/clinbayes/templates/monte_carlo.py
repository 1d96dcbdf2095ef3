"""A small hierarchical model, on which to try the samplers and approximations."""

from pathlib import Path
from typing import Any

import pymc as pm

import clinbayes as cb

# EDIT: the data file, and what each of its columns holds.
FILE = Path(__file__).with_name("monte_carlo.csv")
COLUMNS = {"hospital": "name", "deaths": "count out of operations", "operations": "count"}


def model(data: Any) -> pm.Model:  # EDIT: the priors and the model. The prior on mu expects a risk near 8%.
    with pm.Model(coords={"hospital": data.hospital}) as hierarchy:
        mu = pm.Normal("mu", -2.5, sigma=1)
        sigma = pm.HalfNormal("sigma", 1)
        log_odds = mu + sigma * pm.Normal("z", 0, 1, dims="hospital")
        pm.Binomial("deaths", pm.Data("operations", data.operations), logit_p=log_odds, observed=data.deaths)
    return hierarchy


def run(title: str = "", **options: Any) -> cb.Report:
    data = cb.read_data(FILE, COLUMNS)
    return cb.analyse(  # EDIT: the labels, title and question. The first quantity is the headline.
        model(data),
        {"mu": "Mean log odds of death", "sigma": "SD of the log odds"},
        title=title or "A hierarchical model, by two engines",
        question="What is the typical mortality, and how much does it vary?",
        code=model,
        reading=data.attrs["reading"],
        **options,
    )


if __name__ == "__main__":
    cb.main(run)
