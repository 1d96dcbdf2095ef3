"""Pieces for a user's own PyMC model, where the obvious way of writing them goes wrong."""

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


def normal_logits(name: str, mean: Any, sd: Any, events: Any, others: Any, dims: str | None = None) -> Any:
    """Inside a PyMC model, one logit for each unit, distributed exactly as ``pm.Normal(name, mean, sd)``.

    Samplers struggle with that form if the units are small and alike, and with ``mean + sd * z`` if they are large
    and differ. Here the sampler moves on ``NAME_score``, each logit's distance from its approximate posterior, which
    suits both. The units' counts of ``events`` and ``others`` only guide the sampler; they are not a likelihood.
    """
    import pymc as pm

    events, others = np.asarray(events) + 0.5, np.asarray(others) + 0.5
    crude = pm.Data(f"{name}_crude", np.log(events / others))
    weight = sd**2 * pm.Data(f"{name}_information", events * others / (events + others))  # against the population's
    centre, scale = mean + (crude - mean) * weight / (1 + weight), sd / pm.math.sqrt(1 + weight)
    score = pm.Normal(f"{name}_score", (mean - centre) / scale, pm.math.sqrt(1 + weight), dims=dims)
    return pm.Deterministic(name, centre + scale * score, dims=dims)
