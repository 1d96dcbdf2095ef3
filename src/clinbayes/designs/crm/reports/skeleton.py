"""The report of a calibrated skeleton."""

from typing import Literal, Unpack

from clinbayes.core.settings import Options, Settings
from clinbayes.designs.crm import skeleton
from clinbayes.designs.crm.reports.describe import cell, level_axis, titled
from clinbayes.plots import Axis, Band, Line, Panel, Plot, Points
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Figure, Report, Section, Table


@reproducible
def crm_skeleton(
    *,
    target: float,
    levels: int,
    prior_mtd: int,
    halfwidth: float = 0.05,
    model: Literal["power", "logistic"] = "power",
    intercept: float | None = None,
    outcome: Literal["toxicity", "efficacy"] = "toxicity",
    **options: Unpack[Options],
) -> Report:
    """A skeleton of ``levels`` doses, with the target at ``prior_mtd``, by the indifference interval.

    Examples
    --------
    >>> crm_skeleton(target=0.25, levels=3, prior_mtd=2).answer
    'For the power model, the skeleton is 0.156741, 0.25, 0.3545.'
    """
    settings = Settings.of(options)
    values = skeleton(target, halfwidth, prior_mtd, levels, model, intercept, outcome)
    name = settings.outcome_name or outcome
    doses, low, high = range(1, len(values) + 1), target - halfwidth, target + halfwidth
    rows = [{"dose": dose, "skeleton": value} for dose, value in zip(doses, values, strict=True)]
    # Enough figures to keep the values apart from each other and from 1.
    digits = next(k for k in range(6, 18) if len({1.0, *(float(f"{p:.{k}g}") for p in values)}) > len(values))
    band = Band([0.5, len(values) + 0.5], low, high, colour=2, label="Indifference interval")
    marks = [band, Line(doses, values), Points(doses, values, label="Skeleton")]
    plot = Plot([Panel(marks, level_axis(len(values)), Axis(f"Prior probability of {name}", percent=True))], height=3)
    words = (
        f"In a large trial, this spacing settles on a dose whose probability of {name} lies from {100 * low:.4g}% to "
        f"{100 * high:.4g}%, if there is one. Simulation shows how it performs at the planned size."
    )
    table = Table(
        "doses",
        f"The prior guess at the probability of {name} at each dose.",
        rows,
        {"Level": "dose", "Skeleton": cell("skeleton", ".4f")},
    )
    return Report(
        titled("skeleton for the continual reassessment method", settings),
        f"For the {model} model, the skeleton is {', '.join(f'{p:.{digits}g}' for p in values)}.",
        [Section("Skeleton", [table, words, Figure("skeleton", "The prior guess at each dose.", lambda: plot)])],
        settings,
        "The calibration is in closed form.",
        values={"skeleton": list(values), "indifference_interval": [low, high]},
        question=f"What probability of {name} should the design assume at each dose before the trial?",
        methods=f"The skeleton of the {model} model was calibrated by the method of indifference intervals (Lee and "
        f"Cheung, Clin Trials 2009;6:227), for {levels} dose levels, a target of {100 * target:.4g}% at level "
        f"{prior_mtd}, and a half-width of {100 * halfwidth:.4g} percentage points.",
        seeded=False,
    )
