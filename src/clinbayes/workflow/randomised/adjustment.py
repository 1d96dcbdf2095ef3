"""What a trial's regression adjusts for, and the priors and estimates of those other terms."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from clinbayes.core.text import listing
from clinbayes.reports.blocks import each_alone
from clinbayes.reports.report import Later, Row, Section, Table, interval_cell
from clinbayes.tables.patients import Randomised
from clinbayes.workflow.fit import Fit
from clinbayes.workflow.randomised.regression import TrialRegression

_MEANINGS = {
    "intercept": "the intercept",
    "slope": "each covariate's effect, over one SD or between two categories",
    "centre_sd": "the SD between centres",
    "sigma": "each residual SD",
    "shape": "the negative binomial's shape",
    "hazard": "the baseline hazard in each interval",
    "change": "each coefficient's change from the last visit, in SDs of the outcome",
    "carry": "the regression of each visit's residual on an earlier one's",
}


def adjusted_for(data: Randomised) -> list[str]:
    """The names of the baseline value and the covariates."""
    return [*["the baseline value"] * (data.baseline is not None), *data.adjusted_for]


def adjustment(data: Randomised) -> str:
    """The end of a sentence, such as ``, adjusted for age and sex``."""
    parts = []
    if names := adjusted_for(data):
        parts.append(f"adjusted for {listing(names)}")
    if data.stratum:
        parts.append(f"stratified by {data.stratum.name}")
    if data.centre:
        parts.append(f"with a random effect for each of {len(data.centre.levels):,} centres")
    return "".join(f", {part}" for part in parts)


def adjustment_section(regression: TrialRegression, fit: Fit) -> Section:
    """A detail: these are not effects of treatment, and no randomisation protects them."""
    priors = [
        {"parameter": name, "meaning": _MEANINGS.get(name, name), "prior": str(prior)}
        for name, prior in fit.priors.items()
        if name != regression.effect
    ]
    blocks = [Table("other_priors", "The priors on the other terms.", priors, {"On": "meaning", "Prior": "prior"})]
    if regression.data.covariates.effects or regression.data.centre:
        scale = f"ratios of the {regression.shift}" if regression.shift else "differences in the mean"
        said = [f"The covariates' associations with the outcome, as {scale}, between categories or per unit."]
        said = said if regression.data.covariates.effects else []
        caption = " ".join(said + ["The SD says how much the centres differ."] * bool(regression.data.centre))
        columns: dict[str, Any] = {"Term": "term", f"Median ({fit.settings.label})": each_alone(interval_cell())}
        blocks.append(Table("covariates", caption, Later(lambda: _estimates(regression, fit)), columns))
    stated = "; ".join(f"{row['prior']} on {row['meaning']}" for row in priors)
    methods = f"The model's other priors were vague: {stated}."
    return Section("The model's other terms", blocks, detail=True, methods=methods, technical=True)


def _estimates(regression: TrialRegression, fit: Fit) -> Iterator[Row]:
    effects, level, interval = regression.data.covariates.effects, fit.settings.level, fit.settings.interval
    if effects:
        weights, shown = np.array(list(effects.values())).T, np.exp if regression.shift else np.positive
        found = fit.posterior.derive(found=lambda values: shown(values["slope"][..., : len(weights)] @ weights))
        for index, term in enumerate(effects):
            yield {"term": term, **found.summary(f"found[{index}]", level, interval).row()}
    if regression.data.centre:
        term = f"SD between centres, of the log {regression.shift}" if regression.shift else "SD between centres"
        yield {"term": term, **fit.posterior.summary("centre_sd", level, interval).row()}
