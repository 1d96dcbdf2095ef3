"""The survey and its validation samples, and the paper's hierarchical model."""

import numpy as np
import pymc as pm

import clinbayes as cb
from clinbayes.templates import diagnostic_tests as template

DATA = cb.read_data(template.FILE, template.COLUMNS)
POSITIVE, TESTED = DATA.set_index("sample").loc["survey", ["positive", "tested"]].tolist()

# Correct results out of known samples, study by study.
STUDIES = {
    "specificity": [
        (368, 371), (30, 30), (70, 70), (1102, 1102), (300, 300), (311, 311), (500, 500),
        (198, 200), (99, 99), (29, 31), (146, 150), (105, 108), (50, 52),
    ],
    "sensitivity": [(78, 85), (27, 37), (25, 35)],
}  # fmt: skip


def hierarchy(scale: float) -> pm.Model:
    """Each study has its own rates, and the survey's site is one more study, with no validation data.

    ``scale`` is that of the half-normal priors on the SD between studies.
    """
    with pm.Model() as varying:
        site = {}
        for name, studies in STUDIES.items():
            correct, total = np.transpose(studies)
            mu = pm.Normal(f"mu_{name}", 4, 2)
            sigma = pm.HalfNormal(f"sigma_{name}", pm.Data(f"scale_{name}", scale))
            logits = mu + sigma * pm.Normal(f"z_{name}", shape=len(studies) + 1)
            pm.Binomial(f"{name}_correct", total, logit_p=logits[1:], observed=correct)
            site[name] = pm.Deterministic(name, pm.math.sigmoid(logits[0]))
        # This is prevalence ~ Uniform(0, 1). The survey fixes its odds times the sensitivity, so NUTS moves on that.
        offset = pm.math.log(site["sensitivity"])
        prevalence = pm.Deterministic("prevalence", pm.math.sigmoid(pm.Logistic("found", offset, 1) - offset))
        positive = prevalence * site["sensitivity"] + (1 - prevalence) * (1 - site["specificity"])
        pm.Binomial("positives", TESTED, positive, observed=POSITIVE)
    return varying
