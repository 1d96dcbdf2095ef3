"""Two arms' risks, for a user's own model of a risk ratio."""

from typing import Any

import numpy as np

from clinbayes.core.errors import InputError
from clinbayes.core.risks import risk_ratio_logs


def arm_risks(log_rr: Any, patients: Any) -> Any:
    """Inside a PyMC model, the risks on control and on treatment that have this log risk ratio.

    ``patients`` holds the two arms' sizes, the control's first. This adds ``baseline_logit`` to the model, which makes
    the pooled risk uniform, as in `trial`. The more obvious ``control_risk * rr`` must rule out risks above 1, and so
    tilts a wide prior towards benefit.
    """
    import pymc as pm

    if np.shape(patients) != (2,) or np.min(patients) <= 0:
        raise InputError("A risk ratio needs two numbers of patients above 0: on control, and then on treatment.")
    share = np.asarray(patients)[1] / np.sum(patients)
    treated, control = risk_ratio_logs(log_rr, pm.Logistic("baseline_logit", 0, 1), share, pm.math)
    return pm.math.exp(pm.math.stack([control, treated]))
