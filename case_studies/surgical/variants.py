"""The five other models, and all six compared."""

from collections.abc import Mapping
from typing import Any

import clinbayes as cb
from case_studies.surgical import models
from case_studies.surgical.conditionals import BETA_CONDITIONALS
from case_studies.surgical.models import CRUDE, DEATHS, HOSPITALS, MODERATE, OPERATIONS, POOLED
from clinbayes.plots import Axis
from clinbayes.priors import Beta

EMPIRICAL_BAYES = cb.priors.empirical_bayes(DEATHS, OPERATIONS)
FIXED_PRIORS = {"Independent": models.UNIFORM, "Beta(4, 46)": Beta(4, 46), "Empirical Bayes": EMPIRICAL_BAYES}
# The variable that holds each hospital's own effect, which LOO integrates out.
OWN_EFFECT = {"Common rate": None, **dict.fromkeys(FIXED_PRIORS, "p"), "Beta hierarchy": "p", "Logit-normal": "z"}

type Fits = Mapping[str, cb.Fit]


def fit_others(settings: cb.Settings) -> tuple[Fits, list[cb.Check]]:
    """The fits of all but the logit-normal model, and their checks. Gibbs cross-checks the beta hierarchy."""
    fits = {"Common rate": cb.fit_model(models.common_rate(), settings)}
    for name, prior in FIXED_PRIORS.items():
        # The comparison with BUGS needs the smaller errors of NUTS.
        fits[name] = cb.fit_model(models.independent_rates(prior), settings, nuts=name == "Independent")
    checks = [check.about(name) for name, fit in fits.items() for check in fit.posterior.checks]

    fits["Beta hierarchy"] = cb.fit_model(models.beta_hierarchy(), settings, nuts=True)
    _, with_gibbs = cb.second_opinion_section(fits["Beta hierarchy"], ["a", "b", "population", "p"], BETA_CONDITIONALS)
    return fits, checks + [check.about("Beta hierarchy") for check in with_gibbs]


def six_models_section(fits: Fits, seed: int) -> cb.Section:
    """How far each model shrinks the crude rates, and how well it predicts."""
    means = {"Crude": CRUDE}
    means |= {name: fit.posterior.values["p"].mean(axis=(0, 1)) for name, fit in fits.items() if OWN_EFFECT[name]}
    rows = [{"hospital": hospital} | {name: means[name][i] for name in means} for i, hospital in enumerate(HOSPITALS)]
    table = cb.Table("means", "Posterior means.", rows, {"Hospital": "hospital"} | {name: name for name in means})

    population = fits["Beta hierarchy"].posterior.values["population"].mean()
    remarks = (
        f"Empirical Bayes fits {EMPIRICAL_BAYES} to the crude rates, and so uses the data twice. The beta hierarchy's "
        f"population mean is {population:.1%}, against {POOLED:.1%} seen. So wide a gap is a conflict with its "
        "priors: Exponential(1) keeps a + b small."
    )
    axis, caption = Axis("Mortality", percent=True), "Crude rates, and posterior means by each model."
    figure = cb.Figure("shrinkage", caption, lambda: cb.comparison.shrinkage(HOSPITALS, means, axis))

    scores = {
        name: cb.comparison.criteria(fit.model, fit.posterior, integrate_out=OWN_EFFECT[name], seed=seed)
        for name, fit in fits.items()
    }
    note = "DIC and WAIC judge predictions for the same hospitals; LOO, for one that the model has not seen."
    return cb.Section("The six models", [table, remarks, figure, cb.comparison.criteria_table(scores), note])


def bayes_factors_section(fits: Fits, seed: int) -> cb.Section:
    """Pooled against hierarchical, and what the course's priors do to the beta hierarchy."""
    evidence = {
        "Common rate": cb.log_evidence(fits["Common rate"].model, seed=seed),
        "Logit-normal, moderate priors": cb.log_evidence(models.logit_normal(MODERATE), seed=seed),
    }
    for name in ("Logit-normal", "Beta hierarchy"):
        evidence[name] = cb.log_evidence(fits[name].model, seed=seed, posterior=fits[name].posterior)

    beta = fits["Beta hierarchy"]
    blocks: list[Any] = [
        cb.evidence.models_table(evidence),
        f"The moderate priors are {MODERATE[0]} and {MODERATE[1]}. Vague ones cost a model much of its evidence.",
        "These two tables check the beta hierarchy's priors.",
        cb.evidence.power_scaling(beta.model, beta.posterior, ["population"], ["a", "b"], seed),
        cb.evidence.prior_predictive(beta.model, seed=seed),
    ]
    return cb.Section("Bayes factors", blocks)


def code_section() -> cb.Section:
    """The other models, as they ran."""
    functions: list[Any] = [models.common_rate, models.independent_rates, models.beta_hierarchy]
    return cb.Section("The other models", [cb.Code.of(function) for function in functions], detail=True)
