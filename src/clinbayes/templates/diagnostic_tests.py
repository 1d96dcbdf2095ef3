"""Prevalence from an imperfect test, whose accuracy is learnt from known samples."""

from pathlib import Path
from typing import Any

import pymc as pm

import clinbayes as cb

# EDIT: the data file, and what each of its columns holds.
FILE = Path(__file__).with_name("diagnostic_tests.csv")
SAMPLES = ["survey", "known positive", "known negative"]
COLUMNS = {"sample": SAMPLES, "positive": "count out of tested", "tested": "count"}


def model(data: Any) -> pm.Model:  # EDIT: the priors and the model.
    totals = data.groupby("sample").sum()
    survey, cases, controls = (totals.loc[sample] for sample in SAMPLES)
    with pm.Model() as imperfect:
        prevalence = pm.Uniform("prevalence", 0, 1)
        specificity = pm.Uniform("specificity", 0, 1)
        sensitivity = pm.Uniform("sensitivity", 0, 1)
        pm.Binomial("specificity_correct", controls.tested, specificity, observed=controls.tested - controls.positive)
        pm.Binomial("sensitivity_correct", cases.tested, sensitivity, observed=cases.positive)
        positive = prevalence * sensitivity + (1 - prevalence) * (1 - specificity)
        pm.Binomial("positives", survey.tested, positive, observed=survey.positive)
    return imperfect


def run(title: str = "", **options: Any) -> cb.Report:
    data = cb.read_data(FILE, COLUMNS)
    return cb.analyse(  # EDIT: the labels, title and question. The first quantity is the headline.
        model(data),
        {"prevalence": "Prevalence", "sensitivity": "Sensitivity", "specificity": "Specificity"},
        percent=["prevalence", "sensitivity", "specificity"],
        title=title or "Prevalence, allowing for the test's errors",
        question="How common is the disease, once the test's errors are allowed for?",
        code=model,
        reading=data.attrs["reading"],
        **options,
    )


if __name__ == "__main__":
    cb.main(run)
