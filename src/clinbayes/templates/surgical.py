"""Proportions that vary between units: a binomial model with normal log odds."""

from pathlib import Path
from typing import Any

import pymc as pm

import clinbayes as cb

# EDIT: the data file, and what each of its columns holds.
FILE = Path(__file__).with_name("surgical.csv")
COLUMNS = {"hospital": "name", "deaths": "count out of operations", "operations": "count"}


def priors() -> Any:  # EDIT: the priors on the mean and SD of the log odds.
    return pm.Normal("mu", 0, sigma=2.5), pm.HalfNormal("sigma", 1)


def model(data: Any, priors: Any = priors) -> pm.Model:  # EDIT: the model.
    with pm.Model(coords={"hospital": data.hospital}) as hierarchy:
        mu, sigma = priors()
        pm.Deterministic("population", pm.math.sigmoid(mu))
        log_odds = mu + sigma * pm.Normal("z", 0, 1, dims="hospital")
        p = pm.Deterministic("p", pm.math.sigmoid(log_odds), dims="hospital")
        pm.Binomial("deaths", n=pm.Data("operations", data.operations), p=p, observed=data.deaths, dims="hospital")
    return hierarchy


def run(title: str = "", **options: Any) -> cb.Report:
    data = cb.read_data(FILE, COLUMNS)
    return cb.analyse(  # EDIT: the labels, title and question. The first quantity is the headline.
        model(data),
        {"population": "Mortality in a typical hospital", "sigma": "SD of the log odds", "p": "Mortality"},
        percent=["population", "p"],
        title=title or "Mortality by hospital",
        question="What is the mortality in each hospital?",
        code=[priors, model],
        reading=data.attrs["reading"],
        **options,
    )


if __name__ == "__main__":
    cb.main(run)
