"""Whether a hazard ratio is the same early and late.

At each cut in time, the arm's observed and expected events before it are compared with those after it. The cut with
the clearest difference is judged against the clearest that proportional hazards would give (O'Quigley and Pessione
1991, Biometrics 47:101).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clinbayes.analyses.trial.comparison import Comparison
from clinbayes.analyses.trial.patients.hazards import ProportionalHazards, interval_edges, time_within
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Mapped
from clinbayes.core.text import p_value
from clinbayes.engines.regression import FEWER_DRAWS
from clinbayes.reports.report import Block, Row, Section, Table, interval_cell
from clinbayes.workflow.fit import Fit

EVIDENCE = 0.05  # a smaller p, shared among the arms, is a concern
_LEAST_SHARE, _LEAST_EVENTS = 0.25, 20  # of the information on each side of a cut; and in the two arms
_SIMULATIONS = 10_000
_METHODS = "We tested proportional hazards by the largest change in the hazard ratio at any one time."


def proportionality_section(regression: ProportionalHazards, comparisons: Sequence[Comparison], fit: Fit) -> Section:
    """A table of the evidence; and where there is any, the hazard ratios before and after the cut."""
    rows, concerns = [], []
    draws = fit.posterior.resample(200, fit.settings.rng())
    typical = {name: draws[name].mean(axis=0, keepdims=True) for name in draws if name != "hazard"}
    relative = np.exp(regression.predictor.at(typical)[0])
    for code, each in enumerate(comparisons, start=1):
        if not (found := _clearest_cut(regression, relative, code, fit.settings.rng())):
            continue
        rows.append({"arm": each.arm, "cut": found[0], "p": found[1]})
        if found[1] < EVIDENCE / len(comparisons):
            change = f"changes at about {regression.when(found[0])}"
            if sides := _either_side(regression, each, fit, found[0]):
                early, late = (interval_cell(side)(sides) for side in ("early_", "late_"))
                change = f"is {early} up to {regression.when(found[0])} and {late} after it"
                rows[-1] |= sides
            concerns.append(
                f"The hazards are not proportional (p {p_value(found[1])}): the hazard ratio for {each.arm} {change}. "
                "One ratio hides that, so compare the curves and the restricted mean survival."
            )
    if not rows:
        return Section("Proportional hazards", ["There are too few events to judge whether hazards are proportional."])
    columns: dict[str, Any] = {
        "Arm": "arm",
        "Time of the largest apparent change": lambda row: regression.when(row["cut"]),
    }
    columns["p"] = lambda row: p_value(row["p"])
    caption = "A small p is evidence that the hazard ratio changes with time. It allows for the search for that time."
    verdict = [] if concerns else ["The data show no clear change in a hazard ratio with time. A trial may miss one."]
    blocks: list[Block] = [*verdict, Table("proportional_hazards", caption, rows, columns)]
    return Section("Proportional hazards", blocks, concerns=concerns, methods=_METHODS)


def _clearest_cut(
    regression: ProportionalHazards, relative: Array, code: int, rng: np.random.Generator
) -> tuple[float, float] | None:
    """The time and the p-value, from the patients on one arm or on control."""
    edges = interval_edges(regression.time[regression.event])  # the same in every stratum
    exposure, interval = time_within(regression.time, edges), np.searchsorted(edges[1:-1], regression.time)
    codes, shape = regression.data.arm.codes, (len(regression.edges), len(edges) - 1)
    at_risk, events = np.zeros((2, *shape)), np.zeros((2, *shape))
    for side, on_arm in enumerate((codes == 0, codes == code)):
        np.add.at(at_risk[side], regression.stratum[on_arm], relative[on_arm, None] * exposure[on_arm])
        np.add.at(events[side], (regression.stratum[on_arm], interval[on_arm]), regression.event[on_arm])
    share, total = at_risk[1] / np.maximum(at_risk.sum(axis=0), np.finfo(float).tiny), events.sum(axis=0)
    excess, variance = (events[1] - total * share).sum(axis=0), (total * share * (1 - share)).sum(axis=0)
    if total.sum() < _LEAST_EVENTS or not variance.any():
        return None
    passed = np.cumsum(variance) / variance.sum()
    cuts = np.flatnonzero((passed >= _LEAST_SHARE) & (passed <= 1 - _LEAST_SHARE))
    if not cuts.size:
        return None
    sets = np.cumsum(
        np.vstack([excess, np.sqrt(variance) * rng.standard_normal((_SIMULATIONS, variance.size))]), axis=1
    )
    scores = np.abs(sets[:, cuts] - passed[cuts] * sets[:, -1:]) / np.sqrt(passed[cuts] * (1 - passed[cuts]))
    clearest = scores.max(axis=1)
    return float(edges[cuts[scores[0].argmax()] + 1]), float(np.mean(clearest >= clearest[0]))


def _either_side(regression: ProportionalHazards, comparison: Comparison, fit: Fit, cut: float) -> Row:
    """The hazard ratios before and after the cut; nothing if either fit fails its checks."""
    row: dict[str, Any] = {}
    for side, period in (("early_", (0, cut)), ("late_", (cut, np.inf))):
        posterior = ProportionalHazards(regression.data, period=period).posterior(fit.priors, fit.settings, FEWER_DRAWS)
        if not posterior.ok:
            return {}
        row |= Mapped.exp(posterior[comparison.effect]).summary(fit.settings.level, fit.settings.interval).row(side)
    return row
