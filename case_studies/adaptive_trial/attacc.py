"""ATTACC's published thresholds, simulated under a schedule and event rates of our own."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

import clinbayes as cb
from clinbayes.templates import adaptive_trial as template

PRIOR = cb.priors.Normal(0, 2)  # the template's, on the log odds ratio; it is not the trial's

# As published: superiority at P(OR > 1) of 0.99, futility under P(OR > 1.2) of 0.10, harm over P(OR < 1) of 0.90,
# with response-adaptive allocation and at most 3,000 patients.
PUBLISHED: dict[str, Any] = {"superiority": 0.99, "futility": 0.10, "important": 1.2, "harm": 0.90, "adaptive": True}
# Our assumptions: the looks, and the control arm's chances of death, invasive ventilation and neither by day 30.
ASSUMED: dict[str, Any] = {"looks": (600, 1200, 1800, 2400, 3000), "control": (0.125, 0.125, 0.75)}
ODDS_RATIOS, TYPE_1_ERROR = (0.8, 1.2, 1.35, 1.5), 0.025

OUTCOME = cb.monitoring.Ordinal(PRIOR, important=PUBLISHED["important"])
SHORTCUT_ERROR = 0.002  # allowed in a probability that the simulation approximates


def model(counts: Any) -> pm.Model:
    """The template's model of counts shaped (arm, level): the control first, and the worst level first."""
    arm, outcome = np.indices(np.shape(counts)).reshape(2, -1)
    data = {"arm": pd.Categorical(arm), "outcome": pd.Categorical(outcome), "patients": np.ravel(counts)}
    return template.model(pd.DataFrame(data), by_size=True)


def first_look() -> Any:
    """Invented counts: those expected at the first look if the odds ratio is 1.5."""
    control, each_arm = np.array(ASSUMED["control"]), ASSUMED["looks"][0] / 2
    return np.round(np.array([control, OUTCOME.shifted(control, 1.5)]) * each_arm).astype(int)


def same_model_check(counts: Any, rng: np.random.Generator) -> cb.Check:
    """The simulation's log density must be the PyMC model's."""

    def log_density(point: cb.State) -> Any:
        above = np.cumprod(1 - point["hazard"], axis=1)
        levels = -np.diff(above, prepend=1, append=0)
        log_jacobian = np.log(above[:, :-1]).sum(axis=1)  # from the hazards to the levels
        return OUTCOME.log_density(counts, levels, point["log_or"]) + log_jacobian

    points = {"hazard": rng.uniform(0.1, 0.6, (9, counts.shape[1] - 1)), "log_or": rng.normal(size=(9, 1))}
    return cb.check_density("the simulation's model is the PyMC model", model(counts), log_density, points)


def shortcut_checks(counts: Any, settings: cb.Settings) -> list[cb.Check]:
    """The simulation's quick probabilities must be close to the PyMC posterior's."""
    posterior = cb.fit_model(model(counts), settings).posterior
    (odds_ratio,) = posterior.names("or")
    checks = list(posterior.checks)
    for limit, quick in zip((1, OUTCOME.important), OUTCOME.chances(counts[None])[:2, 0], strict=True):
        full = posterior.probability(odds_ratio, above=limit)
        name, tolerance = f"the simulation's P(OR > {limit:g})", SHORTCUT_ERROR + 4 * full.error
        checks.append(cb.Check.close(name, quick, full.value, tolerance, "The PyMC posterior."))
    return [check.about("first look") for check in checks]


def checks(settings: cb.Settings) -> list[cb.Check]:
    """That the simulation is of the template's model, and is accurate."""
    return [same_model_check(first_look(), settings.rng()), *shortcut_checks(first_look(), settings)]


def simulate(settings: cb.Settings) -> tuple[str, list[cb.Section]]:
    """The design's answer and sections, with the threshold that would give the wanted type I error."""
    design: Any = {"outcome": "ordinal", "prior": PRIOR, **PUBLISHED, **ASSUMED, **vars(settings)}
    report = cb.sequential(odds_ratio=ODDS_RATIOS, **design)
    calibrated = cb.sequential(calibrate=TYPE_1_ERROR, **design)
    caveat = (
        "The thresholds and the largest size are ATTACC's. The looks, the event rates, the priors and the allocation "
        "formula are our assumptions, and we ignore its D-dimer subgroups: these are not the trial's own figures."
    )
    first, *rest = report.sections
    opening = cb.Section("ATTACC, under our assumptions", [caveat, *first.blocks, calibrated.answer])
    return report.answer, [opening, *rest]
