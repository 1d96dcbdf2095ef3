"""How often `rates` names an outlier in files that have none: ``python -m validation.false_alarms``."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from clinbayes.analyses.rates.answer import PROBABLE
from clinbayes.analyses.rates.data import read
from clinbayes.analyses.rates.fast import integrate
from clinbayes.analyses.rates.model import default_priors, outlier_priors

FILES, TYPICAL_RATE = 500, 0.05


def share_with_an_alarm(count, sigma, files=FILES):
    """Among simulated files of ``count`` units, whose log odds are normal with this sd."""
    rng, alarms = np.random.default_rng(1), 0
    for _ in range(files):
        totals = rng.integers(20, 800, count)
        events = rng.binomial(totals, expit(rng.normal(logit(TYPICAL_RATE), sigma, count)))
        units = read(pd.DataFrame({"unit": [f"u{i}" for i in range(count)], "events": events, "total": totals}))
        priors = {**default_priors(units), **outlier_priors(units, "mixture", None, None)}
        alarms += integrate(units, priors).units.outlying.max() >= PROBABLE
    return alarms / files


if __name__ == "__main__":
    for count in (10, 40, 200):
        print(f"| {count} |", *(f"{share_with_an_alarm(count, sigma):.1%} |" for sigma in (0, 0.3)), flush=True)
