"""The weights, and the template's model under the publication's priors: linear, curved, with gaps, and by Bambi."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

import clinbayes as cb
from clinbayes.templates import rats as template

DATA = cb.read_data(template.FILE, template.COLUMNS)
RATS, DAYS, CENTRE = list(DATA.rat.cat.categories), np.unique(DATA.day), template.CENTRE
WEIGHTS = DATA.weight.to_numpy(float).reshape(len(RATS), len(DAYS))  # grams

# The variant loses the last weight from rat 6 on, the last two from rat 12, three from 22 and four from 26.
LOST = np.searchsorted([6, 12, 22, 26], np.arange(len(RATS)) + 1, "right")
GAPPY = np.where(np.arange(len(DAYS)) < len(DAYS) - LOST[:, None], WEIGHTS, np.nan)


def vague_sd(name: str, **_: Any) -> Any:
    """An SD whose precision has the manual's prior."""
    return pm.Deterministic(name, pm.Gamma(f"{name}_precision", alpha=0.001, beta=0.001) ** -0.5)


def bugs_priors(data: Any) -> tuple[Any, ...]:
    """The manual's priors. It also reports alpha0, the mean line's height at birth."""
    alpha_c, beta_c = pm.Normal("alpha_c", 0, sigma=1000), pm.Normal("beta_c", 0, sigma=1000)
    pm.Deterministic("alpha0", alpha_c - CENTRE * beta_c)
    return alpha_c, beta_c, vague_sd("alpha_sd"), vague_sd("beta_sd"), vague_sd("sigma")


def model(weights: Any = WEIGHTS, days: Any = DAYS, curved: bool = False) -> pm.Model:
    """The template's model of weights shaped (rat, day), without those that are NaN."""
    rats, visits = np.nonzero(~np.isnan(weights))
    data = {"rat": pd.Categorical.from_codes(rats, RATS), "day": days[visits], "weight": weights[rats, visits]}
    return template.model(pd.DataFrame(data), bugs_priors, curved=curved)


def bambi_model() -> pm.Model:
    """The linear model from a formula. Bambi's (time|rat) has no correlation, which here is as wanted."""
    import bambi as bmb

    data = pd.DataFrame({"weight": WEIGHTS.ravel(), "time": DATA.day - float(CENTRE), "rat": DATA.rat.cat.codes})
    wide, sd = bmb.Prior("Normal", mu=0, sigma=1000), bmb.Prior("Vague", dist=vague_sd)
    varying = bmb.Prior("Normal", mu=0, sigma=sd)
    priors = {"Intercept": wide, "time": wide, "1|rat": varying, "time|rat": varying, "sigma": sd}
    # With its predictors centred, Bambi would put the intercept's prior at another day than the one it reports.
    formula = bmb.Model("weight ~ time + (time|rat)", data, priors=priors, center_predictors=False)
    formula.build()
    return formula.backend.model
