"""How different the missing outcomes would have to be to undo the conclusion: a tipping-point analysis.

The predictor of each patient whose outcome is missing is shifted, by one amount on treatment and another on control.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Probability
from clinbayes.core.text import capital, listing, number
from clinbayes.engines.regression import Values
from clinbayes.plots import Axis, Heat, Panel, Plot, Points
from clinbayes.reports.report import Block, Figure, Row, Section, Table, number_cell
from clinbayes.tables.sheet import MANY_LEFT_OUT
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.parts.sensitivity import CHANGE, CONVINCING
from clinbayes.workflow.randomised.regression import TrialRegression, flattened
from clinbayes.workflow.time_to_event import change_in_hazard

_SHIFTS = np.r_[0, 0.1, 0.25, 0.5, np.log(2), 1, np.log(4), np.log(6), np.log(10), 3]  # in the regression's units
_IN_TABLE = {"ratio": np.log([1, 2, 4, 10]), "difference": np.array([0, 0.25, 0.5, 1])}
_BOTH_WAYS = np.r_[-_SHIFTS[:0:-1], _SHIFTS]
_THINNING, _MOST_AVERAGED, _MOST_UNSEEN = 4, 200, 40


@dataclass(frozen=True)
class Margin:
    """Non-inferiority: the model's ``variable`` is below the ``limit`` or, unless ``lower``, above it.

    ``link`` takes an arm's mean outcome to the scale on which that variable, or a ratio's logarithm, is a difference.
    """

    variable: str
    limit: float
    lower: bool
    link: Callable[[Array], Array]

    def excess(self, values: Values, treatment: int) -> Array:
        """How far one treatment's draws are above the limit, on the link's scale."""
        draws = values[self.variable].reshape(len(values[self.variable]), -1)[:, treatment]
        return draws - self.limit if self.link is np.positive else np.log(draws / self.limit)


@dataclass(frozen=True, eq=False)
class _Comparison:
    """For one arm, the probability of a ``claim``, shaped (shift on control, shift on that arm).

    The claim is that the arm's outcome is ``lower`` than some value, or else higher.
    A positive shift works against it.
    """

    arm: str
    claim: str
    lower: bool
    chances: Array

    def along(self, on_control: bool) -> Array:
        """At each of the `_SHIFTS` in one arm alone."""
        middle = len(_SHIFTS) - 1
        return self.chances[middle:, middle] if on_control else self.chances[middle, middle:]


def missing_section(
    regression: TrialRegression,
    fit: Fit,
    *lead: Block,
    certainty: float = CONVINCING,
    judged: bool = True,
    margin: Margin | None = None,
) -> tuple[Section, list[Row]]:
    """The section, which opens with the assumption or the analysis's own ``lead``, and each arm's tipping point.

    Unless it is ``judged``, a near tipping point is no concern. The conclusion is each arm's likelier direction or,
    given a ``margin``, non-inferiority.
    """
    data, comparisons = regression.data, _comparisons(regression, fit, margin)
    unseen = np.bincount(data.arm.codes, regression.unseen)
    sentences, concerns, rows = [], [], []
    points: list[Row] = []
    for index, each in enumerate(comparisons, start=1):
        on_control = bool(unseen[index] == 0)
        if on_control and unseen[0] == 0:
            continue
        shifted, chances = data.arm.levels[0] if on_control else each.arm, each.along(on_control)
        worse = each.lower != on_control  # whether the shift that does harm to the conclusion is upwards
        tipping = _tipping_point(chances, certainty)
        sentences.append(_sentence(regression, each.claim, shifted, worse, chances[0] >= certainty, tipping, certainty))
        points.append({"arm": each.arm, "shifted": shifted, "shift": tipping and _shown(regression, tipping, worse)})
        if chances[0] < certainty:
            continue
        in_table = _IN_TABLE["ratio" if regression.shift else "difference"]
        found = np.interp(in_table, _SHIFTS, chances)
        rows += [
            {
                "claim": each.claim,
                "shifted": shifted,
                "shift": _shown(regression, shift, worse),
                "probability": Probability(chance, resolution=0.001),
            }
            for shift, chance in zip(in_table, found, strict=True)
        ]
        if judged and found[1] < min(certainty, found[0] - CHANGE):  # under the first shift of the table
            concerns.append(f"The missing outcomes could change the conclusion. {sentences[-1]}")

    if (lost := int((~data.analysed).sum())) > max(1, MANY_LEFT_OUT * len(data)):
        concerns.append(
            f"{lost:,} of the {len(data):,} randomised patients have no outcome. The answer assumes that they are like "
            "the rest, which fails if the outcome is missing because of how they fared, as after a death."
        )
    heading = f"{regression.shift.capitalize()} multiplied by" if regression.shift else _with_units("Shift", data.units)
    columns: dict[str, Any] = {
        "Missing on": "shifted",
        heading: number_cell("shift", digits=1 if regression.shift else 2),
    }
    if len(claims := {row["claim"] for row in rows}) == 1:
        columns[f"Probability that {claims.pop()}"] = "probability"
    else:
        columns |= {"Conclusion": "claim", "Probability": "probability"}
    table = Table("missing", "The conclusion if the missing outcomes differ from those predicted.", rows, columns)
    assumed = "censoring as uninformative" if data.kind == "survival" else "missing outcomes as missing at random"
    methods = f"We took {assumed}, and varied that assumption in a tipping-point analysis."
    blocks = [*(lead or [assumption(regression)]), *sentences, *([table] if rows else [])]
    if in_doubt := [each for each in comparisons if each.chances.min() < certainty <= each.along(False)[0]]:
        blocks.append(_figure(regression, in_doubt, certainty))
    return Section("Missing outcomes", blocks, concerns=concerns, methods=methods), points


def _change(regression: TrialRegression, lower: bool) -> str:
    """What an arm with a ``lower`` or a higher predictor does, such as ``lowers the odds of death``."""
    kind, outcome = regression.data.kind, regression.data.outcome_name
    if kind == "survival":
        verb, subject = change_in_hazard(outcome, lower)
        return f"{verb}s {subject}"
    subject = f"the {regression.shift} of {outcome}" if kind in ("binary", "count") else outcome
    return f"{regression.directions[not lower]} {subject}"


def assumption(regression: TrialRegression) -> str:
    """How many outcomes are missing, and what the main analysis takes them to be."""
    data = regression.data
    when = f" at {data.visit_labels[-1]}" if data.visits else ""
    known = "arm, covariates and earlier visits" if data.visits else "arm and covariates"
    return (
        f"The outcome is missing{when} for {count_unseen(regression)}. The analysis takes it as missing at random: "
        f"like that of patients with the same {known}."
    )


def count_unseen(regression: TrialRegression) -> str:
    """Such as ``3 of 50 patients on placebo and 5 of 49 on drug``."""
    arm = regression.data.arm
    counts = zip(np.bincount(arm.codes, regression.unseen), np.bincount(arm.codes), arm.levels, strict=True)
    return listing(
        f"{part:,.0f} of {whole:,}{'' if i else ' patients'} on {name}" for i, (part, whole, name) in enumerate(counts)
    )


def _comparisons(regression: TrialRegression, fit: Fit, margin: Margin | None) -> list[_Comparison]:
    data, rng = regression.data, fit.settings.rng()
    draws = flattened(fit.posterior.values)
    # Even steps through the first effect's order keep its probabilities.
    kept = np.argsort(draws[regression.effect].reshape(len(draws[regression.effect]), -1)[:, 0])[::_THINNING]
    values = {name: each[kept] for name, each in draws.items()}
    means = regression.standardised(values, regression.representatives(values, _MOST_AVERAGED))
    control, *treated = (
        means[:, [arm]] + _changes(regression, values, arm, rng) for arm in range(len(data.arm.levels))
    )
    comparisons = []
    for index, arm in enumerate(treated, start=1):
        name, lower = data.arm.levels[index], bool(np.median(means[:, index] - means[:, 0]) < 0)
        claim, bound = f"{name} {_change(regression, lower)}", control
        if margin:  # the measure in the main analysis, moved by what the shifts do to each arm
            claim, lower = f"{name} is non-inferior to {data.arm.levels[0]}", margin.lower
            arm = margin.excess(values, index - 1)[:, None] + _moved(margin, arm)
            bound = _moved(margin, control)
        below = (arm[:, None, :] < bound[:, :, None]).mean(axis=0)
        comparisons.append(_Comparison(name, claim, lower, below[::-1] if lower else 1 - below[:, ::-1]))
    return comparisons


def _moved(margin: Margin, means: Array) -> Array:
    """How each shift changes an arm's mean on the link's scale."""
    is_risk = margin.variable in ("rr", "or", "hr")
    linked = margin.link(means if margin.link is np.positive else np.clip(means, 1e-9, 1 - 1e-9 if is_risk else None))
    return linked - linked[:, [len(_SHIFTS) - 1]]


def _with_units(label: str, units: str) -> str:
    return f"{label}, {units}" if units else label


def _changes(regression: TrialRegression, values: Values, arm: int, rng: np.random.Generator) -> Array:
    """How each shift changes an arm's mean outcome, shaped (point, shift). The share that is missing is uncertain."""
    on_arm, count = regression.data.arm.codes == arm, len(values[regression.effect])
    unseen = np.flatnonzero(on_arm & regression.unseen)
    if not unseen.size:
        return np.zeros((count, len(_BOTH_WAYS)))
    share = rng.beta(unseen.size, max(on_arm.sum() - unseen.size, 0.5), (count, 1))
    time = regression.data.time
    rows = regression.representatives(values, _MOST_UNSEEN, unseen, within=0 if time is None else time)
    eta = regression.predictor_with(rows=rows).at(values)
    expected = regression.expected_if_unseen(values, rows)
    means = np.column_stack([expected(eta + shift * regression.unit).mean(axis=1) for shift in _BOTH_WAYS])
    return share * (means - means[:, [len(_SHIFTS) - 1]])


def _tipping_point(chances: Array, certainty: float) -> float | None:
    """The least shift at which the conclusion falls short; none if it does so anyway, or never."""
    if chances[0] < certainty or chances.min() >= certainty:
        return None
    first = int(np.argmax(chances < certainty))
    return float(np.interp(certainty, chances[[first, first - 1]], _SHIFTS[[first, first - 1]]))


def _shown(regression: TrialRegression, shift: Any, upwards: bool) -> Any:
    signed = regression.unit * (shift if upwards else -shift)
    return np.exp(signed) if regression.shift else signed


def _sentence(
    regression: TrialRegression,
    claim: str,
    shifted: str,
    upwards: bool,
    convincing: bool,
    tipping: float | None,
    certainty: float,
) -> str:
    probable = f"{100 * certainty:g}% probable"
    if not convincing:
        return f"It is under {probable} that {claim} even as the data stand, so there is no tipping point."
    size = number(abs(_shown(regression, _SHIFTS[-1] if tipping is None else tipping, upwards)), 2)
    change = f"values {f'{size} {regression.data.units}'.strip()} {'higher' if upwards else 'lower'} than predicted"
    if regression.shift:
        change = f"{size} times the predicted {regression.shift}"
    patients = f"the patients on {shifted} whose outcome is missing had {change}"
    return f"It stays at least {probable} that {claim} {'even if' if tipping is None else 'unless'} {patients}."


def _figure(regression: TrialRegression, comparisons: Sequence[_Comparison], certainty: float) -> Figure:
    def axis(arm: str) -> Axis:
        if regression.shift:
            return Axis(f"Multiple of the predicted {regression.shift.split()[0]} on {arm}", log=True)
        return Axis(_with_units(f"Shift from the prediction on {arm}", regression.data.units))

    def panel(each: _Comparison) -> Panel:
        x, y = _shown(regression, _BOTH_WAYS, each.lower), _shown(regression, _BOTH_WAYS, not each.lower)
        heat = Heat(x, y, each.chances, (0.05, 0.5, certainty), (0, 1), True, label="Probability")
        assumed = Points(_shown(regression, 0.0, True), _shown(regression, 0.0, True), 40, "D", colour=4)
        return Panel([heat, assumed], axis(each.arm), axis(regression.data.arm.levels[0]), capital(each.claim))

    caption = (
        "The probability of the conclusion, if the patients whose outcome is missing differ from what is predicted for "
        "them. The diamond marks the main analysis."
    )
    # If no shift in one arm alone undoes a conclusion, the map is nearly all one colour.
    is_firm = all(each.along(side).min() >= certainty for each in comparisons for side in (False, True))
    return Figure(
        "missing", caption, lambda: Plot([panel(each) for each in comparisons], height=4.2), technical=is_firm
    )
