"""What the prior says at each dose, how much the decision rests on it, and whether the curve fits."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.core.text import capital, number, p_value
from clinbayes.designs.crm import Design, States, rules
from clinbayes.designs.crm.reports import concerns
from clinbayes.designs.crm.reports.describe import (
    as_percent,
    cell,
    dose_cell,
    dose_rows,
    interval_risks,
    outcome_words,
    risk,
    rule_name,
)
from clinbayes.designs.crm.reports.fitting import Trial, dose_names
from clinbayes.designs.crm.reports.meeting import decided
from clinbayes.reports.report import Block, Later, Row, Section, Table
from clinbayes.workflow.comparison.replication import replicate
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.parts.priors import priors_section
from clinbayes.workflow.parts.sensitivity import sensitivity_section, under_other_priors
from clinbayes.workflow.quantities import Quantity

_WEAKER = "weaker (half the weight)"
_OTHER_PRIORS = {"as stated": 1, _WEAKER: 0.5, "stronger (twice the weight)": 2}
_SENSITIVITY = "As a sensitivity analysis, the decision was repeated under priors with half and twice the weight."
_REPEATS = 10_000  # of the trial


def sections(trial: Trial, fit: Fit, doses: list[Any], prior: Posterior) -> list[Section]:
    """``doses`` are the rows of results by dose, and ``prior`` is the distribution before the data."""
    by_dose = _prior_table(trial.design, doses, prior, fit.settings)
    if fit.own:
        quantities = [Quantity(name) for name in dose_names(trial.design)]
        other_priors = sensitivity_section(fit, under_other_priors(fit), quantities)
        return [Section("Prior at each dose", [by_dose]), priors_section(fit), other_priors]
    if not trial.now.dose[0]:
        return [Section("Prior", [by_dose]), _fit_by_dose(trial, fit)]
    return [_prior(trial, fit, prior, by_dose), _sensitivity(trial.design, trial.now), _fit_by_dose(trial, fit)]


def _prior_table(design: Design, doses: list[Any], prior: Posterior, settings: Settings) -> Table:
    for row in doses:
        values, masses = prior[f"{design.outcome}[{row['dose']}]"].nodes()
        variance = max(masses @ (values - masses @ values) ** 2, 1e-300)
        row["prior_weight"] = masses @ (values * (1 - values)) / variance
    columns = dose_rows(design)[1] | {"Prior median": risk("prior_median"), "Prior mean": risk("prior_mean")}
    columns |= {settings.label: interval_risks("prior_")}
    columns |= {f"Probability above {as_percent(design.overdose_above)}": cell("prior above", "")}
    columns |= {"Weight in patients": lambda row: number(row["prior_weight"], 2)}
    rows = [{key: row[key] for key in row if key.startswith("prior") or key in ("dose", "amount")} for row in doses]
    caption = (
        f"The {outcome_words(design).chance} before the data. The weight is the number of patients that the prior is "
        "worth, from the beta distribution with the same mean and variance."
    )
    return Table("prior", caption, rows, columns)


def _sensitivity(design: Design, now: States) -> Section:
    blocks: list[Block] = []
    rows = {}
    for name, power in _OTHER_PRIORS.items():
        try:
            decision = decided(design, rules.decide(design, now, design.fit(now, power)))
            rows[name] = {"prior": name, "power": power} | decision
        except InputError:
            blocks.append(f"The {name} prior is left out: its posterior cannot be integrated.")
    columns: dict[str, Any] = {
        "Prior": lambda row: capital(row["prior"]),
        "Next dose": lambda row: dose_cell(design, row["next_dose"], "stop"),
        "Dose selected": lambda row: dose_cell(design, row["mtd"], "none"),
        "Rule": rule_name,
    }
    caption = "The decision if the beliefs held before the trial were given half or twice their weight."
    blocks.append(Table("sensitivity", caption, list(rows.values()), columns))
    doubts = concerns.about_prior(design, rows["as stated"], rows[_WEAKER]) if _WEAKER in rows else []
    return Section("Decision under other priors", blocks, concerns=doubts, methods=_SENSITIVITY)


def _repeats(fit: Fit, curves: Posterior) -> Array:
    """Events by dose in repeats of the trial, among the patients whose outcome is known."""
    return replicate(fit.model, curves, draws=_REPEATS, seed=fit.settings.seed, names=["events"])["events"]


def _prior(trial: Trial, fit: Fit, prior: Posterior, by_dose: Table) -> Section:
    conflict = Later(lambda: [float(concerns.p_values(_repeats(fit, prior).sum(axis=1), trial.now.events.sum()))])

    several = outcome_words(trial.design).several

    def blocks() -> list[Block]:
        return [
            by_dose,
            f"The prior predictive p-value of the number of {several} at the doses given is {p_value(conflict[0])}. A "
            "small value would mean that the prior did not expect these data.",
        ]

    def doubts() -> Iterator[str]:
        if conflict[0] < concerns.SURPRISE:
            yield (
                f"The prior conflicts with the data: it did not expect this number of {several} at the doses given "
                f"(p {p_value(conflict[0])}). The beliefs held before the trial should be reviewed."
            )

    return Section("Prior", Later(blocks), concerns=Later(doubts), technical=True)


def _fit_by_dose(trial: Trial, fit: Fit) -> Section:
    level, events = fit.settings.level, trial.now.events[0]

    def by_dose() -> Iterator[Row]:
        repeats = _repeats(fit, fit.posterior)
        lower, upper = np.quantile(repeats, [0.5 - level / 2, 0.5 + level / 2], axis=0, method="inverted_cdf")
        p = concerns.p_values(repeats, events)
        for i in np.flatnonzero(trial.now.followed[0]):
            yield {"dose": i + 1, "observed": events[i], "lower": lower[i], "upper": upper[i], "p": p[i]}

    rows = Later(by_dose)
    caption = (
        f"The {outcome_words(trial.design).several} observed, and the central {100 * level:g}% of the numbers that "
        "the model expects."
    )
    columns: dict[str, Any] = {"Level": "dose", "Observed": "observed", "Expected": "{lower} to {upper}".format_map}
    table = Table("predictive_check", caption, rows, columns)
    doubts = Later(lambda: concerns.about_fit(trial.design, rows))
    return Section("Predictive check", [table], detail=True, concerns=doubts, technical=True)
