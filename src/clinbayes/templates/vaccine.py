"""Vaccine efficacy, from how the cases split between the arms."""

from pathlib import Path
from typing import Any

import pymc as pm

import clinbayes as cb

# EDIT: the data file, with a row for each stratum, and what each of its columns holds.
FILE = Path(__file__).with_name("vaccine.csv")
COLUMNS = {"vaccine_cases": "count", "vaccine_time": "positive", "placebo_cases": "count", "placebo_time": "positive"}


def priors() -> Any:  # EDIT: the prior on the vaccine arm's share of the cases, at equal person-time.
    share = pm.Beta("equal_time_share", 0.5, 0.5)
    return share / (1 - share)


def model(data: Any, priors: Any = priors) -> pm.Model:  # EDIT: the model. All rows share one efficacy.
    with pm.Model() as split:
        rate_ratio = priors()
        pm.Deterministic("efficacy", 1 - rate_ratio)
        odds = rate_ratio * pm.Data("time_ratio", data.vaccine_time / data.placebo_time)
        total = pm.Data("total", data.vaccine_cases + data.placebo_cases)
        pm.Binomial("cases", n=total, p=odds / (1 + odds), observed=data.vaccine_cases)
    return split


def run(title: str = "", **options: Any) -> cb.Report:
    data = cb.read_data(FILE, COLUMNS)
    return cb.analyse(  # EDIT: the labels, title and question. The first quantity is the headline.
        model(data),
        {"efficacy": "Vaccine efficacy"},
        thresholds={"efficacy": [0.3, 0.9]},
        percent=["efficacy"],
        title=title or "Vaccine efficacy",
        question="How well does the vaccine protect?",
        code=[priors, model],
        reading=data.attrs["reading"],
        **options,
    )


if __name__ == "__main__":
    cb.main(run)
