"""A meta-analysis of test accuracy: logit sensitivity and specificity are bivariate normal."""

from pathlib import Path
from typing import Any

import pymc as pm

import clinbayes as cb

# EDIT: the data file, and what each of its columns holds.
FILE = Path(__file__).with_name("bivariate.csv")
COLUMNS = {"study": "name", "tp": "count", "fn": "count", "fp": "count", "tn": "count"}


def model(data: Any) -> pm.Model:  # EDIT: the priors and the model.
    with pm.Model(coords={"study": data.study, "rate": ["sensitivity", "specificity"]}) as bivariate:
        mu = pm.Normal("mu", 0, sigma=1.5, dims="rate")
        sd = pm.HalfNormal("sd", 1, dims="rate")
        rho = pm.Deterministic("rho", 2 * pm.Beta("shifted_rho", 2, 2) - 1)  # this is LKJ(2)
        # Specificity's logit is normal, and so is sensitivity's given it. The counts here only guide the sampler.
        logit_spec = cb.normal_logits("logit_spec", mu[1], sd[1], data.tn, data.fp, dims="study")
        given_spec = mu[0] + rho * sd[0] * (logit_spec - mu[1]) / sd[1], sd[0] * pm.math.sqrt(1 - rho**2)
        logit_sens = cb.normal_logits("logit_sens", *given_spec, data.tp, data.fn, dims="study")
        pm.Binomial("tp", pm.Data("cases", data.tp + data.fn), logit_p=logit_sens, observed=data.tp)
        pm.Binomial("tn", pm.Data("controls", data.tn + data.fp), logit_p=logit_spec, observed=data.tn)
        pm.Deterministic("summary", pm.math.sigmoid(mu), dims="rate")
    return bivariate


def run(title: str = "", **options: Any) -> cb.Report:
    data = cb.read_data(FILE, COLUMNS)
    return cb.analyse(  # EDIT: the labels, title and question. The first quantity is the headline.
        model(data),
        {"summary": "Pooled accuracy", "sd": "SD of the logit", "rho": "Correlation of the logits"},
        percent=["summary"],
        title=title or "Meta-analysis of test accuracy",
        question="How sensitive and how specific is the test, across the studies?",
        code=model,
        reading=data.attrs["reading"],
        **options,
    )


if __name__ == "__main__":
    cb.main(run)
