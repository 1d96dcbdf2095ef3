"""The trial's counts, and the paper's model and five priors."""

from typing import Any

import numpy as np
import pymc as pm

import clinbayes as cb
from clinbayes.templates import eolia as template

DATA = cb.read_data(template.FILE, template.COLUMNS)
BASELINE = 46  # % mortality. The paper's absolute risk reduction (ARR) holds it fixed.

# The paper's Table 1: the prior median of the relative risk (RR), and the SD of its logarithm.
PRIORS = {
    "Minimally informative": (1.0, 10.0),
    "Strongly enthusiastic": (0.67, 0.25),
    "Moderately enthusiastic": (0.78, 0.15),
    "Sceptical": (1.0, 0.24),
    "Strongly sceptical": (1.0, 0.15),
}


def model(median: float = 1.0, sd: float = 10.0, data: Any = DATA) -> pm.Model:
    """The paper's model. Its Binomial rules out an ECMO risk above 1, which tilts a wide prior towards benefit.

    That is why the template has another model of the same data.
    """
    control, ecmo = data.itertuples()
    with pm.Model() as eolia:
        control_risk = pm.Uniform("control_risk", 0, 1)
        log_rr = pm.Normal("log_rr", mu=np.log(median), sigma=sd)
        rr = pm.Deterministic("rr", pm.math.exp(log_rr))
        pm.Deterministic("arr", BASELINE * (1 - rr))
        pm.Binomial("control", n=control.patients, p=control_risk, observed=control.deaths)
        pm.Binomial("ecmo", n=ecmo.patients, p=control_risk * rr, observed=ecmo.deaths)
    return eolia
