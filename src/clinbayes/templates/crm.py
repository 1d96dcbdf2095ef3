"""A dose-toxicity curve, as in the continual reassessment method."""

from pathlib import Path
from typing import Any

import pymc as pm

import clinbayes as cb

# EDIT: the data file, and what its columns hold. Each dose has a row, with a prior guess of its risk.
FILE = Path(__file__).with_name("crm.csv")
COLUMNS = {"dose": "name", "guess": "probability", "patients": "count", "events": "count out of patients"}


def curve(guess: Any) -> Any:  # EDIT: the prior and the curve. A slope of 1 gives the guesses.
    slope = pm.Exponential("slope", 1)
    return pm.math.sigmoid(3 + slope * (pm.math.logit(guess) - 3))


def model(data: Any) -> pm.Model:  # EDIT: the model.
    with pm.Model(coords={"dose": data.dose}) as response:
        risk = pm.Deterministic("risk", curve(pm.Data("guess", data.guess)), dims="dose")
        pm.Binomial("events", n=pm.Data("patients", data.patients), p=risk, observed=data.events, dims="dose")
    return response


def run(title: str = "", **options: Any) -> cb.Report:
    data = cb.read_data(FILE, COLUMNS)
    return cb.analyse(  # EDIT: the labels, title and question. The first quantity is the headline.
        model(data),
        {"risk": "Risk of toxicity"},
        thresholds={"risk": 0.25},
        percent=["risk"],
        title=title or "Toxicity by dose",
        question="What is the risk of toxicity at each dose?",
        code=[curve, model],
        reading=data.attrs["reading"],
        **options,
    )


if __name__ == "__main__":
    cb.main(run)
