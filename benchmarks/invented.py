"""Invented files of any size, one for each reader."""

import numpy as np
import pandas as pd
from scipy.special import expit


def patients(rng, size):
    """A two-arm trial in 12 sites, with a binary, a continuous, a count, an ordinal and a survival outcome."""
    treated, age, site = rng.random(size) < 0.5, rng.normal(61, 11, size).round(), rng.integers(12, size=size)
    risk = -0.35 * treated + 0.025 * (age - 61) + rng.normal(0, 0.25, 12)[site]
    died, left = rng.weibull(1.2, size) * 700 * np.exp(-risk), rng.uniform(200, 900, size)
    status = np.digitize(rng.logistic(-risk), [-1.8, -0.7, 0.4])
    return pd.DataFrame(
        {
            "arm": np.where(treated, "drug", "placebo"),
            "age": age,
            "sex": rng.choice(["female", "male"], size),
            "site": [f"site {number}" for number in site],
            "relapse": rng.binomial(1, expit(risk - 1)),
            "score": rng.normal(40 + 8 * risk, 9).round(1),
            "attacks": rng.negative_binomial(2, 2 / (2 + 3 * np.exp(risk))),
            "outcome": np.array(["dead", "ventilated", "in hospital", "home"])[status],
            "days": np.ceil(np.minimum(died, left)),
            "died": (died < left).astype(int),
        }
    )


def visits(rng, size, weeks=8):
    """A two-arm trial with a row for each patient's visit, and some dropout."""
    treated, level = rng.random(size) < 0.5, rng.normal(0, 4, size)
    baseline, last = (22 + level + rng.normal(0, 3, size)).round(), rng.geometric(0.04, size)
    rows = [
        (patient, "drug" if treated[patient] else "placebo", week, baseline[patient], round(score, 1))
        for patient in range(size)
        for week in range(1, min(weeks, last[patient]) + 1)
        for score in [rng.normal(22 + level[patient] - week * (0.6 + 0.3 * treated[patient]), 3)]
    ]
    return pd.DataFrame(rows, columns=["patient", "arm", "week", "baseline", "score"])


def studies(rng, size):
    """Two-arm trials' counts, with a dose as a moderator."""
    total, baseline, dose = rng.integers(40, 600, size), rng.normal(-1.9, 0.6, size), rng.integers(1, 6, size) * 10
    effect = rng.normal(-0.15 - 0.005 * dose, 0.2)
    return pd.DataFrame(
        {
            "study": [f"Trial {number}" for number in range(size)],
            "dose": dose,
            "events_treatment": rng.binomial(total, expit(baseline + effect)),
            "total_treatment": total,
            "events_control": rng.binomial(total, expit(baseline)),
            "total_control": total,
        }
    )


def estimates(rng, size):
    """Studies' standardised mean differences."""
    se = rng.uniform(0.08, 0.4, size)
    effects = rng.normal(0.25, np.hypot(se, 0.15))
    return pd.DataFrame({"study": [f"Trial {number}" for number in range(size)], "d": effects, "se": se}).round(4)


def network(rng, studies, treatments):
    """Rare events, multi-arm trials, and nearly every pair of treatments compared and so split."""
    effects, rows = rng.normal(0, 0.4, treatments), []
    for study in range(studies):
        arms = rng.choice(treatments, rng.choice([2, 3, 4], p=[0.8, 0.17, 0.03]), replace=False)
        total, levels = rng.integers(30, 300), rng.normal(-2.5, 0.7) + rng.normal(effects[arms], 0.2)
        rows += [(study, arm + 1, r, total) for arm, r in zip(arms, rng.binomial(total, expit(levels)), strict=True)]
    return pd.DataFrame(rows, columns=["study", "treatment", "events", "n"])


def units(rng, size):
    """Hospitals' or control arms' counts, with a covariate."""
    total, teaching = rng.integers(40, 500, size), np.arange(size) % 3 == 0
    events = rng.binomial(total, expit(rng.normal(-1.6 + 0.3 * teaching, 0.3)))
    names = [f"Unit {number}" for number in range(size)]
    return pd.DataFrame({"name": names, "events": events, "total": total, "kind": np.where(teaching, "large", "small")})


def weights(rng, size):
    """Infants' weights at six visits, a column for each."""
    weeks = np.arange(0, 12, 2)
    lines = rng.normal(3.5, 0.4, (size, 1)) + rng.normal(0.17, 0.03, (size, 1)) * weeks
    table = pd.DataFrame(rng.normal(lines, 0.1).round(2), columns=[f"week {week}" for week in weeks])
    table.insert(0, "id", [f"P{number}" for number in range(size)])
    return table


def doses(rng, size):
    """A dose-finding trial's patients, in cohorts of three that climb to the third of five doses."""
    level = np.minimum(np.arange(size) // 3, 2)
    toxic = rng.binomial(1, np.array([0.03, 0.1, 0.22])[level])
    return pd.DataFrame({"patient": np.arange(size) + 1, "dose": 10 * 2**level, "dlt": toxic})
