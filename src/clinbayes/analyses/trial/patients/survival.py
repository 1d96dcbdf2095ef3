"""The findings for a time to an event: curves, restricted mean survival, and survival at a stated time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from clinbayes.analyses.trial.comparison import Comparison, arms_table, by_arm, medians_on
from clinbayes.analyses.trial.patients.curves import at_risk, free_survival, kaplan_meier, median_time
from clinbayes.analyses.trial.patients.findings import Findings
from clinbayes.analyses.trial.patients.hazards import ProportionalHazards
from clinbayes.analyses.trial.patients.proportionality import proportionality_section
from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_positive
from clinbayes.core.text import capital, listing
from clinbayes.plots import Axis, Band, Line, Mark, Panel, Plot, Rule, Style
from clinbayes.reports.report import Figure
from clinbayes.tables.cells import quote
from clinbayes.tables.patients import Randomised
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.quantities import POINTS, Quantity
from clinbayes.workflow.randomised.adjustment import adjustment
from clinbayes.workflow.randomised.missing import count_unseen
from clinbayes.workflow.randomised.regression import with_variables
from clinbayes.workflow.time_to_event import event_of, names_survival

_STYLES: tuple[Style, ...] = "solid", "dashed", "dashdot"  # markers on these curves would be read as censoring
_CURVE_DRAWS, _CURVE_PATIENTS, _CURVE_TIMES = 400, 300, 60


def require_horizon(data: Randomised, horizon: float | None) -> None:
    """Refuse a horizon that some arm's follow-up does not reach."""
    if horizon is None:
        return
    if data.kind != "survival" or data.time is None:
        raise InputError("--horizon goes with --kind survival. Leave it out.")
    longest = {arm: data.time[data.arm.codes == code].max() for code, arm in enumerate(data.arm.levels)}
    arm = min(longest, key=longest.__getitem__)
    if require_positive(horizon, "The horizon") > longest[arm]:
        raise InputError(
            f"The horizon {horizon:g} is beyond the follow-up on {quote(arm)}, which ends at {longest[arm]:g}. Give an "
            f"earlier one, in the unit of {quote(data.time_name)}."
        )
    if (data.outcome == 1).any() and horizon < (first := data.time[data.outcome == 1].min()):
        raise InputError(
            f"The horizon {horizon:g} is before the first event, at {first:g}. Give a later one, in the unit of "
            f"{quote(data.time_name)}."
        )


def of_survival(
    regression: ProportionalHazards, comparisons: Sequence[Comparison], fit: Fit, horizon: float | None
) -> tuple[Fit, Findings]:
    """With a horizon, the fit gains the variables of survival up to it."""
    words = _words(comparisons[0].outcome)
    caption = (
        f"The share of patients {words.spared}: Kaplan-Meier curves (steps), and the proportional hazards model's "
        f"curves (dotted) with their {fit.settings.label}s."
    )
    events, medians = _seen(regression)
    order = [*(each.arm for each in comparisons), comparisons[0].control]
    typical = f"The median {words.time} was {listing(f'{medians[arm]} on {arm}' for arm in order)}."
    if set(medians.values()) == {"not reached"}:
        typical = f"The median {words.time} was not reached in {'any' if order[2:] else 'either'} arm."
    analysed = regression.data.analysed
    follow_up = median_time(regression.time[analysed], ~regression.event[analysed])
    followed = f"The longest follow-up was {_duration(regression, regression.time.max())}."
    if follow_up is not None:
        followed = f"The median follow-up was {_duration(regression, follow_up)}."
    found = Findings(
        blocks=[Figure("survival", caption, lambda: _curves(regression, fit, horizon, words.spared))],
        sections=[proportionality_section(regression, comparisons, fit)],
        missing=[
            f"Follow-up ends before {regression.when(regression.horizon)}, with no event, for "
            f"{count_unseen(regression)}. The analysis takes censoring as uninformative: such patients go on like "
            "those with the same arm and covariates who are still followed."
        ],
        values={"median_follow_up": follow_up},
        figure="survival",
        methods="" if follow_up is None else "We estimated the median follow-up by the reverse Kaplan-Meier method.",
    )
    if horizon is not None:
        return _up_to(horizon, replace(found, absolute=followed, lead=[typical]), regression, comparisons, fit)
    cells = {arm: f"{events[arm]}; {medians[arm]}" for arm in events}
    table = arms_table(comparisons, fit, ("Events; median time", cells))
    return fit, replace(found, absolute=f"{followed} {typical}", lead=[table])


class _Words(NamedTuple):
    """What a patient is who has not had the event; and the names of their share, their time and its mean."""

    spared: str
    share: str
    time: str
    mean: str


def _words(outcome: str) -> _Words:
    if names_survival(outcome):
        spared = "alive" if outcome.lower() in ("overall survival", "survival", "os") else "event-free"
        return _Words(spared, outcome, outcome, f"mean {outcome}")
    event = event_of(outcome)
    if event.lower() in ("death", "death from any cause"):
        return _Words("alive", "survival", f"time to {event}", "mean survival")
    return _Words(f"free of {event}", f"freedom from {event}", f"time to {event}", f"mean time free of {event}")


def _arms(regression: ProportionalHazards) -> list[tuple[Array, Array]]:
    """Each arm's times, and whether each is an event."""
    data = regression.data
    members = [(data.arm.codes == code) & data.analysed for code in range(len(data.arm.levels))]
    return [(regression.time[rows], regression.event[rows]) for rows in members]


def _seen(regression: ProportionalHazards) -> tuple[dict[str, str], dict[str, str]]:
    """By arm, the events out of the patients, and Kaplan-Meier's median."""
    events, medians = {}, {}
    for arm, (time, event) in zip(regression.data.arm.levels, _arms(regression), strict=True):
        events[arm] = f"{event.sum():,}/{event.size:,}"
        median = median_time(time, event)
        medians[arm] = "not reached" if median is None else _duration(regression, median)
    return events, medians


def _duration(regression: ProportionalHazards, time: float) -> str:
    return regression.when(time).removeprefix("time ")


def _up_to(
    horizon: float, found: Findings, regression: ProportionalHazards, comparisons: Sequence[Comparison], fit: Fit
) -> tuple[Fit, Findings]:
    def draws(count: int) -> dict[str, Array]:
        rng = np.random.default_rng([fit.settings.seed, 3])
        by_arm = np.stack([free_survival(*arm, horizon, count, rng) for arm in _arms(regression)], axis=-1)
        variables: dict[str, Array] = {}
        for name, each in zip(("survival", "rmst"), by_arm, strict=True):
            variables |= {f"{name}_control": each[:, 0], f"{name}_treatment": regression.by_treatment(each)}
            variables[f"{name}_difference"] = regression.by_treatment(each - each[:, :1])
        return variables

    posterior = with_variables(fit.posterior, regression.effect, lambda points: draws(len(points[regression.effect])))
    fit, when, words = replace(fit, posterior=posterior), regression.when(horizon), _words(comparisons[0].outcome)
    spared, mean_time = words.spared, f"restricted {words.mean}"
    survival = Quantity("survival", f"{words.share} at {when}", percent=True)
    restricted = Quantity("rmst", f"{mean_time} to {when}", unit=regression.time_unit)
    times, gains = _with_differences(restricted, comparisons, fit)
    shares, differences = _with_differences(survival, comparisons, fit)
    absolute = f"At {when}, {listing(medians_on(shares, fit).values())} are {spared}"
    if len(comparisons) == 1:
        arm, control = comparisons[0].arm, comparisons[0].control
        absolute += (
            f", a difference of {differences[arm].text(fit)}. By then, the mean time {spared} on {arm} minus that on "
            f"{control} is {gains[arm].text(fit)}"
        )
    absolute += ". The figures at that time are not adjusted." if adjustment(regression.data) else "."
    note = (
        f"The share {spared} at {when}, and the restricted mean, which is the mean time {spared} up to then, come from "
        "hazards that are free in each arm. They do not assume proportional hazards, and use neither the covariates "
        "nor the prior on the hazard ratio."
    )
    events = _seen(regression)[0]
    return fit, replace(
        found,
        quantities=[*gains.values(), *times.values(), *differences.values(), *shares.values()],
        absolute=f"{found.absolute} {absolute}",
        lead=[arms_table(comparisons, fit, ("Events", events), (capital(survival.heading), shares)), *found.lead],
        blocks=[note, *found.blocks],
        methods=f"We estimated {survival.label}, and the {mean_time} up to then, from hazards that were free "
        f"in each arm and not adjusted. {found.methods}".strip(),
    )


def _with_differences(
    shown: Quantity, comparisons: Sequence[Comparison], fit: Fit
) -> tuple[dict[str, Quantity], dict[str, Quantity]]:
    """A quantity in each arm, and each treatment's difference in it."""
    differences = {
        each.arm: replace(
            shown,
            name=f"{shown.name}_difference{each.suffix}",
            label=f"Difference in {shown.label}" + (f" for {each.arm}" if each.suffix else ""),
            thresholds=[0],
            side=_longer(each, fit),
            unit=POINTS if shown.percent else shown.unit,
        )
        for each in comparisons
    }
    return by_arm(shown, comparisons), differences


def _longer(comparison: Comparison, fit: Fit) -> Any:
    """The side of a difference in survival that goes with the side shown of the hazard ratio."""
    return ">" if comparison.hoped_for(fit).side == "<" else "<"


def _curves(regression: ProportionalHazards, fit: Fit, horizon: float | None, spared: str) -> Plot:
    data, arms, level = regression.data, _arms(regression), fit.settings.level
    values = fit.posterior.resample(_CURVE_DRAWS, fit.settings.rng())
    rows = regression.representatives(values, _CURVE_PATIENTS)
    marks: list[Mark] = [] if horizon is None else [Rule(horizon, label="Horizon")]
    for code, (arm, (time, event)) in enumerate(zip(data.arm.levels, arms, strict=True)):
        grid = np.linspace(0, time.max(), _CURVE_TIMES)
        relative = np.exp(regression.predictor_with(code, rows).at(values))
        surviving = [np.exp(-relative * regression.cumulative(values, rows, at)).mean(axis=1) for at in grid]
        lower, median, upper = np.quantile(surviving, [0.5 - level / 2, 0.5, 0.5 + level / 2], axis=1)
        times, steps = kaplan_meier(time, event)
        x, y = np.r_[0, np.repeat(times, 2), time.max()], np.repeat(np.r_[1, steps], 2)
        marks += [Band(grid, lower, upper, colour=code), Line(grid, median, "dotted", 1, colour=code)]
        marks.append(Line(x, y, _STYLES[code % len(_STYLES)], colour=code, label=arm))
    end, lowest = regression.time.max(), min(np.min(mark.y) for mark in marks if isinstance(mark, Line))
    x_axis = Axis(f"Time, {regression.time_unit}" if regression.time_unit else data.time_name, limits=(0, end))
    under = {
        arm: (lambda times, time=time: at_risk(time, times))
        for arm, (time, _) in zip(data.arm.levels, arms, strict=True)
    }
    y_axis = Axis(capital(spared), percent=True, limits=(0 if lowest < 0.5 else None, 1.005))
    return Plot([Panel(marks, x_axis, y_axis, at_risk=under)], height=4 + 0.18 * len(arms))
