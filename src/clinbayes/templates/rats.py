"""Growth curves: repeated measurements, with an intercept and a slope for each subject."""

from pathlib import Path
from typing import Any

import pymc as pm

import clinbayes as cb

# EDIT: the data file, and what each of its columns holds.
FILE = Path(__file__).with_name("rats.csv")
COLUMNS = {"rat": "label", "day": "number", "weight": "number"}
CENTRE = 22  # EDIT: a time in mid-study. Intercepts are taken here, and are independent of slopes.


def priors(data: Any) -> Any:  # EDIT: the priors. These are wide, and take their scale from the data.
    size, slope = data.weight.std(), data.weight.std() / data.day.std()
    means = pm.Normal("alpha_c", data.weight.mean(), sigma=5 * size), pm.Normal("beta_c", 0, sigma=5 * slope)
    return *means, pm.HalfNormal("alpha_sd", size), pm.HalfNormal("beta_sd", slope), pm.HalfNormal("sigma", size)


def model(data: Any, priors: Any = priors, curved: bool = False) -> pm.Model:  # EDIT: the model.
    with pm.Model(coords={"rat": data.rat.cat.categories}) as growth:
        subject, time = pm.Data("subject", data.rat.cat.codes), pm.Data("time", data.day - CENTRE)
        alpha_c, beta_c, alpha_sd, beta_sd, sigma = priors(data)
        alpha = pm.Normal("alpha", alpha_c, alpha_sd, dims="rat")
        beta = pm.Deterministic("beta", beta_c + beta_sd * pm.Normal("z", 0, 1, dims="rat"), dims="rat")
        mean = alpha[subject] + beta[subject] * time
        if curved:
            mean += pm.Normal("curvature", 0, sigma=1000) * time**2
        pm.Normal("weight", mean, sigma, observed=data.weight)
    return growth


def run(title: str = "", **options: Any) -> cb.Report:
    data = cb.read_data(FILE, COLUMNS)
    return cb.analyse(  # EDIT: the labels, title and question. The first quantity is the headline.
        model(data, curved=True),  # these rats gain less each week, so a line fails the predictive check
        {"beta_c": "Mean gain per day", "alpha_c": f"Mean weight on day {CENTRE}", "beta_sd": "SD of the slopes"},
        title=title or "Growth curves",
        question="How fast do the subjects gain weight?",
        code=[priors, model],
        reading=data.attrs["reading"],
        **options,
    )


if __name__ == "__main__":
    cb.main(run)
