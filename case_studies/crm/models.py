"""The trial's cohorts, and the template's curve as a model of them and as a design."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

import clinbayes as cb
from clinbayes.templates import crm as template

DOSES = [1, 1.5, 2, 2.5, 3]  # mg/kg/day
SKELETON = np.array([0.5, 0.7, 0.85, 0.95, 0.99])  # prior guesses of success
TARGET = 0.95
# Table 3, by cohort: the dose, the successes and the patients. The paper reports the last dose as an allocation error.
COHORTS = [
    (2, 3, 3), (1, 2, 3), (2, 2, 3), (2.5, 3, 3), (2.5, 3, 3), (2.5, 3, 3),
    (2, 3, 3), (2, 3, 3), (2, 2, 3), (2.5, 2, 2), (2, 1, 1),
]  # fmt: skip


def model() -> pm.Model:
    """The template's model of the whole trial. Its event is a failure of the treatment."""
    cohorts = pd.DataFrame(COHORTS, columns=["dose", "successes", "patients"])
    totals = cohorts.groupby("dose").sum().reindex(DOSES, fill_value=0).reset_index()
    levels = np.arange(1, len(DOSES) + 1)
    data = totals.assign(dose=levels, guess=1 - SKELETON, events=totals.patients - totals.successes)
    with template.model(data) as omeprazole:
        pm.Deterministic("efficacy", 1 - omeprazole["risk"], dims="dose")
    return omeprazole


def curve() -> Any:
    """The probability of success at each dose."""
    return 1 - template.curve(1 - SKELETON)


def design() -> cb.crm.Design:
    """The paper's rule is the nearest dose and no more. It gives no thresholds for its stops, so they are off."""
    rules: dict[str, Any] = {"no_skipping": False, "coherent": False, "safety_stop": False}
    return cb.crm.Design(model=curve, doses=DOSES, target=TARGET, outcome="efficacy", estimate="plugin", **rules)


def outcomes() -> str:
    """The cohorts as a design reads them, such as ``3EEN`` for two successes in three at the third dose."""
    return " ".join(
        f"{DOSES.index(dose) + 1}{'E' * successes}{'N' * (patients - successes)}"
        for dose, successes, patients in COHORTS
    )
