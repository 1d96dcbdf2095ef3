"""Event rates that vary between units: Poisson counts with gamma rates."""

from pathlib import Path
from typing import Any

import pymc as pm

import clinbayes as cb

# EDIT: the data file, and what each of its columns holds.
FILE = Path(__file__).with_name("pumps.csv")
COLUMNS = {"pump": "name", "failures": "count", "time": "positive"}


def priors() -> Any:  # EDIT: the priors. The rates are gamma, with shape alpha and rate beta.
    alpha = pm.LogNormal("alpha", 0.5, sigma=1.5)
    return alpha, alpha / pm.LogNormal("mean_rate", 0, sigma=10)


def model(data: Any, priors: Any = priors) -> pm.Model:  # EDIT: the model.
    with pm.Model(coords={"pump": data.pump}) as hierarchy:
        alpha, beta = priors()
        theta = pm.Gamma("theta", alpha=alpha, beta=beta, dims="pump")
        pm.Poisson("failures", theta * pm.Data("time", data.time), observed=data.failures, dims="pump")
    return hierarchy


def run(title: str = "", **options: Any) -> cb.Report:
    data = cb.read_data(FILE, COLUMNS)
    return cb.analyse(  # EDIT: the labels, title and question. The first quantity is the headline.
        model(data),
        {"mean_rate": "Mean rate per unit of time", "alpha": "Gamma shape", "theta": "Rate for pump"},
        title=title or "Failure rates by pump",
        question="How often do the pumps fail?",
        code=[priors, model],
        reading=data.attrs["reading"],
        **options,
    )


if __name__ == "__main__":
    cb.main(run)
