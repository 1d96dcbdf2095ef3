"""The rules of the continual reassessment method. A limit only ever lowers the dose, and a safety stop comes last."""

from typing import TYPE_CHECKING

import numpy as np

from clinbayes.core.arrays import Array, Numeric
from clinbayes.designs.crm.states import Decisions, Rule, States, at_dose, leading

if TYPE_CHECKING:
    from clinbayes.designs.crm.design import Design
    from clinbayes.designs.crm.nodes import Fit

TIE = 1e-7  # estimates that are equally far from the target, to within this, are tied


def nearest(estimate: Array, target: float) -> Array:
    """The dose whose estimate is nearest the target, for estimates that rise with dose. A tie goes to the lower.

    >>> nearest(np.array([[0.15, 0.25, 0.4], [1e-30, 1e-20, 1e-12], [0.1, 0.1, 0.9]]), 0.2)
    array([1, 3, 1])
    """
    dose = 1 + (estimate[:, :-1] + estimate[:, 1:] < 2 * target - TIE).sum(axis=1)
    return 1 + (estimate >= at_dose(estimate, dose)[:, None]).argmax(axis=1)


def decide(design: "Design", states: States, fit: "Fit") -> Decisions:
    """Apply the design's rules to trials and their posteriors."""
    begun = states.dose > 0
    selected = nearest(fit.estimate, design.target)
    dose, rule = np.where(begun, selected, design.start), np.where(begun, Rule.MODEL, Rule.START)

    def limit(name: Rule, highest: Array, applies: Numeric = True) -> None:
        lowered = applies & (dose > highest)
        dose[lowered], rule[lowered] = highest[lowered], name

    def stop(name: Rule, applies: Array) -> None:
        dose[applies], rule[applies] = 0, name

    if design.overdose is not None:
        safe = leading(fit.above[design.overdose_above] <= design.overdose)
        selected = np.minimum(selected, safe)
        limit(Rule.OVERDOSE_CONTROL, safe)
    if design.no_skipping:
        limit(Rule.NO_SKIPPING, states.dose + 1, begun)
        if states.pending:  # a dose is not yet tried while every outcome at it is unknown
            untried = (states.patients > 0) & (states.followed == 0)
            limit(Rule.FOLLOW_UP, leading(~untried) + 1)
    if design.coherent:
        limit(Rule.COHERENCE, states.dose, begun & (states.rate >= design.target - 1e-12))

    # A trial stops for success only at a dose that it has tried and that every rule would give again.
    if design.enough_at_dose or design.precision:
        treated = np.where(dose == selected, at_dose(states.followed, selected), 0)
    if design.enough_at_dose:
        stop(Rule.ENOUGH_AT_DOSE, treated >= design.enough_at_dose)
    if design.precision:
        inside = at_dose(fit.above[design.precision[0]] - fit.above[design.precision[1]], selected)
        stop(Rule.PRECISION, (treated > 0) & (inside >= design.precision_certainty))
    if design.patients:
        stop(Rule.SAMPLE_SIZE, states.patients.sum(axis=1) >= design.patients)

    stop(Rule.NO_SAFE_DOSE, selected == 0)
    if design.safety_stop:
        hopeless = stop_probability(design, fit) > design.stop_certainty
        stop(Rule.TOO_TOXIC if design.outcome == "toxicity" else Rule.INEFFECTIVE, hopeless)
        selected[hopeless] = 0
    return Decisions(dose, selected, rule)


def stop_probability(design: "Design", fit: "Fit") -> Array:
    """The probability that the lowest dose is too toxic or, for efficacy, that the highest falls short."""
    above = fit.above[design.stop_beyond]
    return above[:, 0] if design.outcome == "toxicity" else 1 - above[:, -1]
