"""Trials with interim looks: their stopping rules, and how they behave.

An outcome (`Binary`, `Ordinal` or `CaseSplit`) turns data into three posterior probabilities, and `Rules` turn
those into a decision. `exact`, `simulate` and `CaseSplit.trials` lay out what can happen under one truth, and
return a function from rules to their `Characteristics`. Trying other thresholds is then cheap, which is all that
`calibrate` does.

The commands `size`, `sequential` and `interim` share an `endpoint.Endpoint`, whose model gives the same posterior
probabilities as the final analysis.

Examples
--------
>>> from clinbayes.priors import Beta
>>> rules = Rules(looks=(32, 62, 92, 120, 164), superiority=(0.995, 0.995, 0.995, 0.995, 0.986))
>>> cases = CaseSplit(Beta(0.700102, 1), margin=0.3, important=0.3)
>>> [look["superiority"] for look in cases.boundaries(rules)]
[6, 15, 25, 35, 53]
"""

from clinbayes.designs.monitoring.binary import Binary, exact
from clinbayes.designs.monitoring.calibration import calibrate
from clinbayes.designs.monitoring.cases import CaseSplit
from clinbayes.designs.monitoring.ordinal import Ordinal
from clinbayes.designs.monitoring.rules import STOPS, Characteristics, Rules, Trials
from clinbayes.designs.monitoring.simulation import simulate

__all__ = [
    "STOPS",
    "Binary",
    "CaseSplit",
    "Characteristics",
    "Ordinal",
    "Rules",
    "Trials",
    "calibrate",
    "exact",
    "simulate",
]
