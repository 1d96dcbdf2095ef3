"""The protocol's interim design, rebuilt from its prior and thresholds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import betabinom

import clinbayes as cb
from case_studies.vaccine.models import MARGIN, PRIOR

SOURCE = "Protocol C4591001."
DESIGN = cb.monitoring.CaseSplit(PRIOR, MARGIN, MARGIN)
LOOKS, THRESHOLDS = (32, 62, 92, 120, 164), (0.995, 0.995, 0.995, 0.995, 0.986)
# The first looks stop for futility if the predictive chance of final success is under this. We inferred the
# cut-off from the printed boundaries.
FUTILE_LOOKS, FUTILE_BELOW = LOOKS[:3], 0.05

# The cases on vaccine that stop the trial, by look.
BOUNDARIES = {"superiority": (6, 15, 25, 35, 53), "futility": (15, 26, 35)}
# By true efficacy: the chance of success at each look, of futility at the first three, and of success overall.
OPERATING = {
    0.3: "0.006 0.003 0.002 0.002 0.007  0.315 0.231 0.239  0.021",
    0.5: "0.054 0.051 0.063 0.075 0.196  0.078 0.056 0.103  0.439",
    0.6: "0.150 0.160 0.175 0.160 0.220  0.021 0.010 0.019  0.866",
    0.7: "0.368 0.310 0.195 0.085 0.036  0.003 <0.001 0.001  >0.999",
    0.8: "0.722 0.238 0.037 0.003 <0.001  <0.001 <0.001 <0.001  >0.999",
}
MISPRINTS = {(0.7, "overall"): "0.994"}  # the sum of its own row


def futility_boundary(cases: int) -> int:
    """The fewest cases on vaccine, of so many in all, that leave too little chance of final success."""
    most_for_success = DESIGN.boundaries(cb.monitoring.Rules(LOOKS, THRESHOLDS))[-1]["superiority"] or 0
    on_vaccine = np.arange(cases + 1)
    cases_to_come = betabinom(LOOKS[-1] - cases, PRIOR.a + on_vaccine, PRIOR.b + cases - on_vaccine)
    chance_of_success = cases_to_come.cdf(most_for_success - on_vaccine)
    return int(np.sum(chance_of_success >= FUTILE_BELOW))


def stopping_chances(rules: cb.monitoring.Rules, efficacy: float) -> dict[str, float]:
    """One row of the protocol's table, from every path through the boundaries."""
    success, futility = DESIGN.trials(rules, efficacy)(rules).stops[:, :2].T
    return {
        **{f"success {cases}": success[look] for look, cases in enumerate(LOOKS)},
        **{f"futility {cases}": futility[look] for look, cases in enumerate(FUTILE_LOOKS)},
        "overall": success.sum(),
    }


def interim_looks() -> tuple[cb.Section, list[cb.Check]]:
    """The boundaries and their operating characteristics, and a check of each printed number."""
    rules = cb.monitoring.Rules(LOOKS, THRESHOLDS, futility_cases=[futility_boundary(cases) for cases in FUTILE_LOOKS])
    boundaries = DESIGN.boundaries(rules)
    chances = {efficacy: stopping_chances(rules, efficacy) for efficacy in OPERATING}
    limits = {"Cases": "cases", "Success: at most": "superiority", "Futility: at least": "futility"}
    tables = [cb.Table("boundaries", "The cases on vaccine that stop the trial.", boundaries, limits), _table(chances)]
    return cb.Section("Interim looks", tables), [*_boundary_checks(boundaries), *_chance_checks(chances)]


def _table(chances: Mapping[float, Mapping[str, float]]) -> cb.Table:
    rows = [{"efficacy": efficacy, **row} for efficacy, row in chances.items()]
    columns: dict[str, Any] = {"Efficacy": "{efficacy:.0%}".format_map}
    for key in next(iter(chances.values())):
        columns[key.replace(" ", " at ")] = lambda row, key=key: f"{row[key]:.3f}"
    caption = "Exact chances, by the cases at each look. The protocol misprints overall success at 70% as >0.999."
    return cb.Table("operating_characteristics", caption, rows, columns)


def _boundary_checks(boundaries: Sequence[Mapping[str, Any]]) -> list[cb.Check]:
    checks = [
        cb.Check.close(f"{stop} boundary at {look['cases']} cases", look[stop] or 0, count, 0, SOURCE)
        for stop, counts in BOUNDARIES.items()
        for look, count in zip(boundaries, counts, strict=False)
    ]
    return [replace(check, published=True) for check in checks]


def _chance_checks(chances: Mapping[float, Mapping[str, float]]) -> list[cb.Check]:
    checks = []
    for efficacy, line in OPERATING.items():
        for (key, chance), text in zip(chances[efficacy].items(), line.split(), strict=True):
            right = MISPRINTS.get((efficacy, key))
            checks.append(cb.published.printed(f"efficacy {efficacy:.0%}: {key}", chance, text, SOURCE, right=right))
    return checks
