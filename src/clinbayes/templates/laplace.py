"""One proportion: a binomial model with a beta prior."""

from pathlib import Path
from typing import Any

import pymc as pm

import clinbayes as cb

# EDIT: the data file, and what each of its columns holds.
FILE = Path(__file__).with_name("laplace.csv")
COLUMNS = {"girls": "count out of births", "births": "count"}


def model(data: Any) -> pm.Model:  # EDIT: the prior and the model. All rows share one proportion.
    with pm.Model() as proportion:
        theta = pm.Beta("theta", 1, 1)
        pm.Binomial("girls", n=pm.Data("births", data.births), p=theta, observed=data.girls)
    return proportion


def run(title: str = "", **options: Any) -> cb.Report:
    data = cb.read_data(FILE, COLUMNS)
    return cb.analyse(  # EDIT: the labels, title and question. The first quantity is the headline.
        model(data),
        {"theta": "Chance of a girl"},
        thresholds={"theta": 0.5},
        title=title or "Girls among births",
        question="Is a girl as likely as a boy?",
        code=model,
        reading=data.attrs["reading"],
        **options,
    )


if __name__ == "__main__":
    cb.main(run)
