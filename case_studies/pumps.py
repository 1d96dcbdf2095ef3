"""Pumps: how often do ten pumps of a power plant fail, and how often will a new one?

The pumps ran for very different times, so those with little running time borrow most from the others. The model is
that of George, Makov and Smith (1993), with the data and results of the BUGS example "Pumps".
"""

from typing import Any, Unpack

import numpy as np
import pymc as pm
from scipy.special import gammaln

import clinbayes as cb
from clinbayes.plots import Axis
from clinbayes.priors import Gamma

FAILURES = np.array([5, 1, 5, 14, 3, 19, 1, 1, 4, 22])
TIMES = np.array([94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5])  # thousands of hours
PUMPS = [str(number + 1) for number in range(len(FAILURES))]
NEW_TIME = 10.0  # how long a new pump will run


def model() -> pm.Model:
    """Poisson failures at gamma rates. The priors are the publication's, and suit only this unit of time."""
    with pm.Model(coords={"pump": PUMPS}) as pumps:
        alpha = pm.Exponential("alpha", lam=1)
        beta = pm.Gamma("beta", alpha=0.1, beta=1)
        theta = pm.Gamma("theta", alpha=alpha, beta=beta, dims="pump")
        pm.Poisson("failures", theta * TIMES, observed=FAILURES, dims="pump")
    return pumps


def alpha_given(s: cb.State) -> cb.Unnormalised:
    """The conditional of alpha has no name, so it takes a Metropolis step within each Gibbs sweep."""
    slope = len(PUMPS) * np.log(s["beta"]) + np.log(s["theta"]).sum(axis=1) - 1
    return cb.Unnormalised(lambda alpha: alpha * slope - len(PUMPS) * gammaln(alpha), positive=True)


CONDITIONALS = cb.Conditionals(
    {
        "theta": lambda s: Gamma(s["alpha"][:, None] + FAILURES, s["beta"][:, None] + TIMES),
        "beta": lambda s: Gamma(0.1 + len(PUMPS) * s["alpha"], 1 + s["theta"].sum(axis=1)),
        "alpha": alpha_given,
    },
    start=lambda n, rng: {
        "theta": np.ones((n, len(PUMPS))),
        "alpha": rng.uniform(0.2, 3, n),
        "beta": rng.uniform(0.2, 3, n),
    },
)

# The MultiBUGS manual: posterior means and their Monte Carlo errors.
PUBLISHED = {
    "alpha": ("0.6919", 0.003669),
    "beta": ("0.921", 0.007195),
    "theta[1]": ("0.05969", 0.0001867),
    "theta[2]": ("0.1021", 0.000559),
    "theta[3]": ("0.08897", 0.0002725),
    "theta[4]": ("0.1157", 0.0002161),
    "theta[5]": ("0.600", 0.002078),
    "theta[6]": ("0.6084", 0.001007),
    "theta[7]": ("0.8904", 0.005323),
    "theta[8]": ("0.8946", 0.005269),
    "theta[9]": ("1.588", 0.006662),
    "theta[10]": ("1.995", 0.002895),
}
FINGERPRINT = -364.64118704  # of the model as published; after an edit, those checks are skipped


def run(**options: Unpack[cb.Options]) -> cb.Report:
    """Fit the model by NUTS and by Metropolis-within-Gibbs, and predict for a new pump."""
    settings, compare, pumps = cb.Settings(**options), cb.comparison, model()
    engines, stale = cb.run_engines(pumps, settings.seed, CONDITIONALS, only=("NUTS", "Gibbs"))
    fit = engines["NUTS"]
    population = [rv.name for rv in pumps.free_RVs if rv.name != "theta"]

    new_rate = compare.replicate(pumps, fit, new=["theta"], draws=8000, seed=settings.seed)["theta"][None, :, 0]
    laws = {name: fit[name] for name in population} | {"new_rate": cb.Empirical(new_rate)}
    laws["new_failures"] = cb.Empirical(settings.rng().poisson(new_rate * NEW_TIME))
    estimates = {name: law.summary(settings.level, settings.interval) for name, law in laws.items()}
    none = laws["new_failures"].probability(below=1)

    crude, rates = FAILURES / TIMES, compare.summary_rows(fit.values["theta"], settings)
    rows = [
        {"pump": pump, "failures": FAILURES[i], "time": TIMES[i], "crude": crude[i], **rates[i]}
        for i, pump in enumerate(PUMPS)
    ]
    columns: dict[str, Any] = {key.capitalize(): key for key in ("pump", "failures", "time", "crude", "mean")}
    columns[f"Median ({settings.label})"] = cb.interval_cell()
    means = {"Crude": crude, "Posterior mean": fit.values["theta"].mean(axis=(0, 1))}
    axis = Axis("Failures per 1,000 hours", log=True)
    published = cb.published.if_unchanged(cb.published.means(fit, PUBLISHED, "MultiBUGS, Pumps."), FINGERPRINT, pumps)
    return cb.Report(
        "Pumps: failure rates in a power plant",
        f"A new pump's failure rate per 1,000 hours is {estimates['new_rate']}. Its chance of running "
        f"{1000 * NEW_TIME:,.0f} hours with no failure is {none}.",
        [
            cb.Section("The pumps", [
                cb.Table("pumps", "Failures per 1,000 hours; times are in thousands of hours.", rows, columns),
                cb.Figure("rates", "Each pump's rate.", lambda: compare.caterpillar(PUMPS, rows, axis)),
                cb.Figure("shrinkage", "The shorter a pump's running time, the further its estimate moves.",
                          lambda: compare.shrinkage(PUMPS, means, axis))]),
            cb.Section("The population, and a new pump", [cb.blocks.estimates_table(estimates)]),
            cb.Section("Checks of the model and of the samplers", [
                compare.predictive_check(pumps, fit, **options), cb.engines_table(engines, population, settings)]),
            cb.Section("Model", [cb.Code.of(model)], detail=True),
            cb.graphs.dag_section(pumps),
            cb.diagnostics.diagnostics_section(fit, [*population, "theta"]),
        ],
        settings,
        " ".join(each.method for each in engines.values()),
        estimates,
        {"new_failures < 1": none},
        checks=[*stale, *cb.agreement(engines, list(fit.values)), *published],
        posterior=fit,
    )  # fmt: skip


if __name__ == "__main__":
    cb.main(run)
