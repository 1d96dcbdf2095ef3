"""Random-effects meta-analysis and meta-regression, from the tables that reviewers have."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from clinbayes.analyses.meta import extras
from clinbayes.analyses.meta.model import model
from clinbayes.analyses.meta.question import Moderator, Question, choose_likelihood, read_priors, unit
from clinbayes.analyses.meta.read import read
from clinbayes.analyses.meta.report import write
from clinbayes.analyses.meta.result import Result
from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.errors import InputError
from clinbayes.core.settings import Options, Settings, require_fraction
from clinbayes.engines.normal_linear import Jeffreys
from clinbayes.priors import PriorLike
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Report
from clinbayes.tables import Source

__all__ = ["Studies", "meta", "model"]


@reproducible
def meta(
    data: Source | Mapping[str, Any],
    *,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    analysis: str | None = None,
    measure: str | None = None,
    scale: str | None = None,
    ci_level: float = 0.95,
    likelihood: str = "auto",
    mu_prior: PriorLike | None = None,
    tau_prior: PriorLike | None = None,
    threshold: float | Sequence[float] = (),
    moderator: str | Sequence[str] = (),
    moderator_prior: PriorLike | None = None,
    subgroup: str | None = None,
    leave_one_out: bool = False,
    cumulative: bool | str = False,
    trial_prior: float | None = None,
    robust: float = 0.0,
    **options: Unpack[Options],
) -> Report:
    """Pool studies in a Bayesian random-effects model.

    Parameters
    ----------
    data
        A file, a DataFrame or a dictionary of columns, with one row for each study.
    columns, sheet, analysis
        Which column has which role, the sheet of a workbook, and the number of an analysis in a RevMan export.
    measure
        ``"or"``, ``"rr"``, ``"hr"``, ``"irr"``, ``"rd"``, ``"md"`` or ``"smd"``.
    scale, ci_level
        Whether estimates of a ratio are ``"log"`` or ``"ratio"``, and the level of their confidence intervals.
    likelihood
        ``"normal"``, ``"binomial"`` or ``"poisson"``. By default an exact one if any count is under 5.
    mu_prior, tau_prior
        On the analysis scale, which is the logarithm for a ratio.
    threshold
        Clinically important effects; for a ratio, ratios.
    moderator, moderator_prior
        Columns for a meta-regression, and a normal prior on each effect.
    subgroup
        A column whose levels are also pooled separately.
    leave_one_out, cumulative
        Refit without each study, and adding one study at a time in the order of the rows or of a named column.
    trial_prior, robust
        Write the prediction as a prior for `trial`, with this weight (1 for all) and this share of a vague prior.

    Examples
    --------
    >>> data = {"log_or": [-0.5, -0.1, -0.7, 0.1, -0.3], "se": [0.2, 0.25, 0.3, 0.15, 0.35]}
    >>> print(meta(data, mu_prior="normal(mean=0, sd=2)").estimates["mu"])
    -0.25 (95% equal-tailed interval -0.66 to 0.11)
    """
    settings, names = Settings.of(options), [moderator] if isinstance(moderator, str) else list(moderator)
    if names and subgroup:
        raise InputError("Give moderators or a subgroup, not both. A column of labels can be a moderator.")
    if moderator_prior is not None and not names:
        raise InputError("--moderator-prior needs a --moderator.")
    also = [*names, *(key for key in (subgroup, cumulative) if isinstance(key, str))]
    level = require_fraction(ci_level, "The confidence level")
    analysis = None if analysis is None else str(analysis).strip()
    studies, source = read(_as_source(data), columns or {}, sheet, analysis, also, measure, scale, level)

    likelihood, why = choose_likelihood(studies, likelihood)
    size, basis = unit(studies)
    mu, tau = read_priors(studies, size, mu_prior, tau_prior)
    if isinstance(tau, Jeffreys) and likelihood != "normal":
        raise InputError("Jeffreys' prior on tau belongs to the normal likelihood. Add --likelihood normal.")
    moderators = [Moderator.read(source.sheet, name, moderator_prior, 4 * size) for name in names]
    question, contrasts = Question(studies, likelihood, mu, tau, settings.seed).adjusted(moderators)
    thresholds = _thresholds(studies, threshold)
    groups = extras.read_groups(source, subgroup) if subgroup else {}
    order = extras.read_order(source.sheet, cumulative) if cumulative else None
    extras.require_possible(question, leave_one_out, bool(cumulative), trial_prior, robust)

    result = Result(question, settings, question.engine.fit(tau, studies.labels, contrasts), thresholds, size)
    parts = [
        *([extras.regression(result, moderators, contrasts)] if moderators else []),
        *([extras.subgroups(result, groups)] if groups else []),
        *([extras.leave_one_out(result)] if leave_one_out else []),
        *([extras.cumulative(result, order)] if order is not None else []),
        *([extras.onward(result, trial_prior or 1, robust)] if trial_prior or robust else []),
    ]
    defaults = {name: basis for name, given in (("mu", mu_prior), ("tau", tau_prior)) if given is None}
    return write(result, source.title, why, [*source.sheet.notes, *source.notes], defaults, parts)


def _as_source(data: Any) -> Source:
    if not isinstance(data, Mapping):
        return data
    import pandas as pd

    try:
        return pd.DataFrame(data)
    except ValueError:
        raise InputError("Give each column as a list, all of one length.") from None


def _thresholds(studies: Studies, threshold: float | Sequence[float]) -> dict[float, float]:
    """No effect, then the thresholds: each as it is shown, and on the analysis scale."""
    values = [float(studies.ratio), *np.atleast_1d(threshold).astype(float).tolist()]
    for value in values:
        if not np.isfinite(value) or (studies.ratio and value <= 0):
            raise InputError(f"A threshold is on the {studies.name} itself, so it cannot be {value:g}.")
        if studies.measure == "rd" and abs(value) >= 1:
            raise InputError(f"A threshold is a difference of risks: for {value:g} points write {value / 100:g}.")
    return {value: float(np.log(value)) if studies.ratio else value for value in values}
