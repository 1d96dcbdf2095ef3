"""The dose curves. Each adds its priors to the current PyMC model, and returns the probability at each dose."""

from typing import Any

import numpy as np
from scipy.special import logit

from clinbayes.designs.crm.specification import Specification


def power(design: Specification) -> Any:
    """The chance of toxicity (or of no response) is its skeleton value to the power of the slope."""
    import pymc as pm

    guess = pm.Data("log_skeleton", np.log(adverse(design.skeleton, design.outcome)))
    return adverse(pm.math.exp(slope(design) * guess), design.outcome)


def logistic(design: Specification) -> Any:
    """The log odds of toxicity (or of no response) have a fixed intercept; a slope of 1 gives the skeleton."""
    import pymc as pm

    labels = pm.Data("dose_labels", logit(adverse(design.skeleton, design.outcome)) - design.intercept)
    return adverse(pm.math.sigmoid(design.intercept + slope(design) * labels), design.outcome)


def logistic2(design: Specification) -> Any:
    """The log odds are linear in the log dose, and the intercept is their value at the reference dose."""
    import pymc as pm

    intercept_prior: Any = design.intercept_prior
    log_slope_prior: Any = design.log_slope_prior
    intercept = intercept_prior.to_pymc("intercept")
    if design.correlation:
        score = (intercept - intercept_prior.mean) / intercept_prior.sd
        mean = log_slope_prior.mean + design.correlation * log_slope_prior.sd * score
        sd = log_slope_prior.sd * np.sqrt(1 - design.correlation**2)
        steepness = pm.math.exp(pm.Normal("log_slope", mean, sd))
    else:
        steepness = slope(design)
    log_doses = pm.Data("log_doses", np.log(np.array(design.doses) / design.reference_dose))
    return pm.math.sigmoid(intercept + steepness * log_doses)


def slope(design: Specification) -> Any:
    """The slope. Its prior is on the scale on which a plug-in estimate averages it."""
    import pymc as pm

    prior: Any = design.slope_prior or design.log_slope_prior
    return prior.to_pymc("slope") if design.slope_prior else pm.math.exp(prior.to_pymc("log_slope"))


def adverse(probability: Any, outcome: str) -> Any:
    """Between the chance of the outcome and the chance of the bad result, either way."""
    probability = np.array(probability) if isinstance(probability, tuple) else probability
    return 1 - probability if outcome == "efficacy" else probability


CURVES = {"power": power, "logistic": logistic, "logistic2": logistic2}
