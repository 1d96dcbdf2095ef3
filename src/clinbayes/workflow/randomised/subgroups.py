"""Effects in subgroups: each analysed alone, and all shrunk towards the overall effect."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Probability
from clinbayes.core.errors import InputError
from clinbayes.core.posterior import Posterior
from clinbayes.core.progress import stage
from clinbayes.core.text import capital, listing
from clinbayes.engines.regression import FEWER_DRAWS, Values
from clinbayes.plots import Axis
from clinbayes.plots.forest import Entry, Forest
from clinbayes.reports.report import Figure, Row, Section, Table, interval_cell
from clinbayes.tables.patients import Factor, Randomised
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.quantities import Quantity
from clinbayes.workflow.randomised.regression import TrialRegression, flattened, points_of

_MOST_AVERAGED = 1000  # patients
_CLEAR = 0.01  # the chance of a concern, shared among the subgroups, if the effect is the same in all


@dataclass(frozen=True)
class SubgroupMeasure:
    """What is reported in each subgroup.

    ``overall`` has the quantity for each arm but the control. ``effect`` names the model's own effect, which is what
    is shrunk. ``of_means`` gives the measure from an arm's and the control's standardised outcomes; without it, the
    measure is that effect, or its exponential for a ratio.
    """

    name: str
    overall: list[Quantity]
    effect: str
    of_means: Any = None

    @property
    def ratio(self) -> bool:
        return self.overall[0].ratio

    @property
    def compared(self) -> tuple[str, str]:
        """The heading and the key of the probability that a subgroup differs from the other patients."""
        side = self.overall[0].side
        return "P(greater benefit)" if side else "P(lower)", "p_higher" if side == ">" else "p_interaction"


class _Fitted(NamedTuple):
    """A regression with its posterior."""

    regression: TrialRegression
    posterior: Posterior

    def effects(self, rows: Array, measure: SubgroupMeasure | None = None) -> Posterior:
        """With ``found``: for each arm, the ``measure`` in these patients, or else their mean effect in the model."""

        def found(points: Values) -> Array:
            if measure and measure.of_means:
                values = flattened(points)
                means = self.regression.standardised(
                    values, self.regression.representatives(values, _MOST_AVERAGED, rows)
                )
                effects = measure.of_means(means[:, 1:], means[:, :1])
            else:
                effects = self.regression.mean_effects(flattened(points), rows)
                effects = np.exp(effects) if measure and measure.ratio else effects
            return effects.reshape(*points[self.regression.effect].shape[:2], -1)

        return self.posterior.derive(found=found)


@stage("Analysing the subgroups")
def subgroups_section(
    overall: TrialRegression, subgroups: tuple[Factor, ...], fit: Fit, measure: SubgroupMeasure
) -> tuple[Section, list[Check]]:
    """One model holds every subgroup's interaction with the arms, and their SD says how much to shrink them."""
    together = _fitted(overall.of(replace(overall.data, subgroups=subgroups)), fit)
    priors = together.regression.priors(fit.priors[overall.effect])
    if not together.posterior.ok:
        together = together._replace(posterior=together.regression.sampled(priors, fit.settings))
    checks = [check.about("subgroups") for check in together.posterior.checks]
    rows = [row for factor in subgroups for row in _rows(overall, together, factor, fit, measure)]
    rows.sort(key=lambda row: overall.data.arm.levels.index(row["arm"]))
    scale = measure.overall[0].scale
    columns: dict[str, Any] = {"Arm": "arm"} if measure.overall[1:] else {}
    columns |= _descriptions(overall.data)
    counted = "patients" if _events(overall.data) is None else "events/patients"
    columns |= {"Alone": interval_cell("separate_", scale), "Shrunken": interval_cell("", scale)}
    heading, key = measure.compared
    columns[heading] = key
    caption = (
        f"Each subgroup's {counted} by arm, and its {measure.name}"
        f"{f' in {unit}' if (unit := measure.overall[0].unit) else ''} with the "
        f"{fit.settings.label}: from its own patients alone, and shrunk towards the overall effect. The shrunken "
        f"estimates are the better ones, since subgroups differ by chance. {heading} is the probability that the "
        f"{measure.effect} is {'more favourable' if measure.overall[0].side else 'lower'} in the subgroup than in the "
        "other patients. It is not a p-value: near 50% there is no sign of a difference."
    )
    if measure.effect != measure.name:
        caption += f" It is the {measure.effect} that is shrunk, so the {measure.name} still varies with the risk."
    figure = Figure(
        "subgroups",
        f"The {measure.name} by subgroup, with the {counted} in each arm.",
        lambda: _forest(rows, overall.data, fit, measure),
    )
    blocks: list[Any] = [Table("subgroups", caption, rows, columns), figure]
    methods = (
        f"We estimated the effect in the subgroups of {listing(each.name for each in subgroups)}, both separately and "
        "with their interactions shrunk by a shared normal prior, whose SD was "
        f"{priors['interaction_sd']}."
    )
    concerns = list(_concerns(rows, len(subgroups) * len(measure.overall)))
    return Section("Subgroups", blocks, concerns=concerns, methods=methods), checks


def _events(data: Randomised) -> Array | None:
    """Each patient's events, if the outcome has any."""
    return data.outcome if data.kind in ("binary", "count", "survival") else None


def _counts(data: Randomised, rows: Array, treatment: int) -> Row:
    """How many of these patients were analysed on one treatment and on control, and their events."""
    events, counts = _events(data), {}
    for side, code in (("treatment", treatment), ("control", 0)):
        members = rows[data.analysed[rows] & (data.arm.codes[rows] == code)]
        counts[f"patients_{side}"] = members.size
        if events is not None:
            counts[f"events_{side}"] = int(events[members].sum())
    return {"patients": counts["patients_treatment"] + counts["patients_control"], **counts}


def _count_cell(side: str, row: Row) -> str:
    events, patients = row.get(f"events_{side}"), row[f"patients_{side}"]
    return f"n = {patients:,}" if events is None else f"{events:,}/{patients:,}"


def _descriptions(data: Randomised) -> dict[str, Callable[[Row], str]]:
    """The columns that name a subgroup and give its counts, by heading."""
    control, *treatments = data.arm.levels
    return {
        "Subgroup": lambda row: f"{row['subgroup']}: {row['level']}",
        "Treatment arm" if treatments[1:] else f"On {treatments[0]}": partial(_count_cell, "treatment"),
        f"On {control}": partial(_count_cell, "control"),
    }


def _fitted(regression: TrialRegression, fit: Fit) -> _Fitted:
    priors = regression.priors(fit.priors[regression.effect])
    return _Fitted(regression, regression.posterior(priors, fit.settings, FEWER_DRAWS))


def _rows(
    overall: TrialRegression, together: _Fitted, factor: Factor, fit: Fit, measure: SubgroupMeasure
) -> Iterator[Row]:
    level, interval = fit.settings.level, fit.settings.interval
    for code, label in enumerate(factor.levels):
        inside = np.flatnonzero(factor.codes == code)
        outside = np.flatnonzero((factor.codes != code) & (factor.codes >= 0))
        shrunken, separate = together.effects(inside, measure), _alone(overall, inside, fit, measure)
        here, elsewhere = (together.effects(rows) for rows in (inside, outside))
        gaps = here.derive(gap=lambda points, other=elsewhere: points["found"] - points_of(other)["found"])  # type: ignore[misc]
        for index, arm in enumerate(overall.data.arm.levels[1:]):
            found = separate and separate.summary(f"found[{index}]", level, interval).row("separate_")
            yield {
                "arm": arm,
                "subgroup": factor.name,
                "level": label,
                **_counts(overall.data, inside, index + 1),
                **shrunken.summary(f"found[{index}]", level, interval).row(),
                **(found or dict.fromkeys(f"separate_{key}" for key in ("median", "lower", "upper", "mean", "sd"))),
                "p_interaction": gaps.probability(f"gap[{index}]", below=0),
                "p_higher": gaps.probability(f"gap[{index}]", above=0),
            }


def _alone(overall: TrialRegression, rows: Array, fit: Fit, measure: SubgroupMeasure) -> Posterior | None:
    """The trial's own analysis, of these patients only; none if they are too few for it."""
    data = _only(overall.data, rows)
    if not data.arm.indicators[data.analysed].any(axis=0).all():
        return None
    try:
        fitted = _fitted(overall.of(data), fit)
    except InputError:
        return None
    return fitted.effects(np.arange(len(data)), measure) if fitted.posterior.ok else None


def _only(data: Randomised, rows: Array) -> Randomised:
    x = data.covariates.x[rows]
    changes: dict[str, Any] = {"covariates": replace(data.covariates, x=x - x.mean(axis=0))}
    for name in ("outcome", "time", "baseline", "arm", "centre", "stratum"):
        if isinstance(column := getattr(data, name), Factor):
            changes[name] = replace(column, codes=column.codes[rows])
        elif column is not None:
            changes[name] = column[rows]
    return replace(data, **changes)


def _concerns(rows: list[Row], comparisons: int) -> Iterator[str]:
    def doubt(row: Row) -> float:
        lower: Probability = row["p_interaction"]
        return min(lower.value, 1 - lower.value)

    if doubt(clearest := min(rows, key=doubt)) < _CLEAR / comparisons:
        yield (
            f"The effect of {clearest['arm']} differs by {clearest['subgroup']}, even after shrinkage, so the overall "
            "result may not describe every subgroup."
        )


def _forest(rows: list[Row], data: Randomised, fit: Fit, measure: SubgroupMeasure) -> Forest:
    scale, described, entries = measure.overall[0].scale, _descriptions(data), []

    def bar(row: Row, prefix: str = "") -> Any:
        return (
            None
            if row[f"{prefix}median"] is None
            else [scale * row[prefix + key] for key in ("median", "lower", "upper")]
        )

    for code, (arm, quantity) in enumerate(zip(data.arm.levels[1:], measure.overall, strict=True), start=1):
        own, overall = [row for row in rows if row["arm"] == arm], quantity.summary(fit).row()
        *shrunken, pooled = interval_cell("", scale).write([*own, overall])
        entries += [Entry("heading", [arm])] if measure.overall[1:] else []
        for row, text in zip(own, shrunken, strict=True):
            left = [cell(row) for cell in described.values()]
            entries.append(Entry("study", left, [text], bar(row, "separate_"), bar(row), row["patients"]))
        everyone = _counts(data, np.arange(len(data)), code)
        totals = [_count_cell(side, everyone) for side in ("treatment", "control")]
        entries.append(Entry("pooled", ["All patients", *totals], [pooled], bar(overall)))

    ends = np.array([entry.shrunken for entry in entries if entry.shrunken])
    ends = np.r_[(np.log(ends) if measure.ratio else ends).ravel(), 0]
    limits = np.array([ends.min() - 0.3 * np.ptp(ends), ends.max() + 0.3 * np.ptp(ends)])
    low, high = np.exp(limits) if measure.ratio else limits
    first = replace(measure.overall[0], label=capital(measure.name))
    axis = Axis(
        first.heading, log=measure.ratio, limits=(low, high), favours=None if measure.overall[1:] else first.favours
    )
    return Forest(entries, list(described), ["Shrunken"], axis, unit="Subgroup")
