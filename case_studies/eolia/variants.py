"""The paper's data-derived priors, reconstructed."""

import numpy as np

import clinbayes as cb
from case_studies.eolia.models import DATA
from case_studies.eolia.published import QUANTILES, Printed, side_by_side
from clinbayes.priors import Gamma, Normal

# The earlier studies: deaths and patients on ECMO, then on control. The paper prints neither these counts (from
# Munshi et al., Ann Am Thorac Soc 2014;11:802) nor its hyperpriors.
EARLIER = {"Peek 2009": (25, 68, 44, 90), "Noah 2011": (18, 75, 38, 75), "Pham 2013": (35, 98, 54, 98)}
WEIGHTS = (1, 0.5, 0.25)
DERIVED = Printed(
    "data_derived",
    ["0.71 0.55 0.94  99 96 83", "0.73 0.56 0.96  99 94 77", "0.74 0.56 0.98  98 92 72"],
    quantiles=QUANTILES,
    events={f"RR < {x}": {"below": x} for x in (1, 0.9, 0.8)},
)


def relative_risk(weight: float) -> cb.Distribution:
    """EOLIA's own effect in a random-effects meta-analysis that gives the earlier studies this weight."""
    control, ecmo = DATA.itertuples()
    counts = [(ecmo.deaths, ecmo.patients, control.deaths, control.patients), *EARLIER.values()]
    log_rr, se, _ = cb.effects.log_risk_ratio(*np.transpose(counts))
    weighted_se = np.r_[se[0], se[1:] / np.sqrt(weight)]
    heterogeneity = cb.normal_linear.OnPrecision(Gamma(0.001, 0.001))
    posterior = cb.normal_linear.fit(log_rr, weighted_se, Normal(0, 10), heterogeneity)
    return cb.Mapped.exp(posterior["theta[0]"])


def data_derived() -> cb.Section:
    """The relative risk at each weight, beside the paper's."""
    ours = {f"Earlier studies weighted {weight:.0%}": relative_risk(weight) for weight in WEIGHTS}
    caveat = "A reconstruction, and so not checked: the paper gives neither its counts nor its hyperpriors."
    return cb.Section("Data-derived priors", [caveat, side_by_side(DERIVED, ours)])
