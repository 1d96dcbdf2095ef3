"""Logistic regression of a binary outcome on treatment and covariates, by a formula as in R."""

from pathlib import Path
from typing import Any

import bambi as bmb

import clinbayes as cb

# EDIT: the data file, and what each of its columns holds. A factor's first level is its reference.
FILE = Path(__file__).with_name("logistic.csv")
COLUMNS = {
    "pancreatitis": "binary",
    "arm": ["placebo", "indomethacin"],
    "risk": "number",
    "age": "number",
    "sex": ["female", "male"],
}


def model(data: Any) -> bmb.Model:  # EDIT: the formula and the priors. Bambi scales the other priors to the data.
    priors = {"arm": bmb.Prior("Normal", mu=0, sigma=2)}
    return bmb.Model("pancreatitis ~ arm + risk + age + sex", data, family="bernoulli", priors=priors)


def run(title: str = "", **options: Any) -> cb.Report:
    data = cb.read_data(FILE, COLUMNS)
    return cb.analyse(  # EDIT: the labels, title and question. The first quantity is the headline.
        model(data),
        {
            "exp(arm)": "Odds ratio",
            "exp(sex)": "Odds ratio",
            "exp(risk)": "Odds ratio per point of risk",
            "exp(age)": "Odds ratio per year",
        },
        thresholds={"exp(arm)": [1, 0.8]},
        title=title or "Logistic regression of pancreatitis",
        question=f"Does {COLUMNS['arm'][1]} change the odds of pancreatitis, given the covariates?",
        code=model,
        reading=data.attrs["reading"],
        **options,
    )


if __name__ == "__main__":
    cb.main(run)
