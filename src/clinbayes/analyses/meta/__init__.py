"""Random-effects meta-analysis and meta-regression, from the tables that reviewers have."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from clinbayes.analyses.meta import extras, separate
from clinbayes.analyses.meta.data import Reading, Request, read
from clinbayes.analyses.meta.model import model
from clinbayes.analyses.meta.question import Moderator, Question, choose_likelihood, read_priors, unit
from clinbayes.analyses.meta.report import write
from clinbayes.analyses.meta.result import Result
from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.errors import InputError
from clinbayes.core.settings import Settings
from clinbayes.engines.normal_linear import Jeffreys
from clinbayes.priors import PriorLike
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Report
from clinbayes.tables import OptionsWithFile, Source, file_options

__all__ = ["Studies", "meta", "model"]

# A threshold this large, and far from the studies too, was meant as a percentage or in the outcome's own units.
LARGE_RATIO, LARGE_SMD = 10, 3


@reproducible
def meta(
    data: Source | Mapping[str, Any],
    *,
    analysis: str | None = None,
    measure: str | None = None,
    scale: str | None = None,
    ci_level: float | None = None,
    control: str | None = None,
    use: str | None = None,
    independent_rows: bool = False,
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
    bayes_factors: bool = False,
    **options: Unpack[OptionsWithFile],
) -> Report:
    """Pool studies in a Bayesian random-effects model.

    Parameters
    ----------
    data
        A file, a DataFrame or a dictionary of columns, with a row for each study or for each arm; or a RevMan export.
    analysis
        The number or name of an analysis in a RevMan export.
    measure
        ``"or"``, ``"rr"``, ``"hr"``, ``"irr"``, ``"rd"``, ``"md"`` or ``"smd"``.
    scale, ci_level
        Whether estimates of a ratio are ``"log"`` or ``"ratio"``, and the level of their confidence intervals.
    control
        The name of the control arm, where a column names the arms.
    use
        ``"arms"``, ``"estimates"``, ``"se"`` or ``"limits"``: which to pool, where a table disagrees with itself.
    independent_rows
        Take every row as a study with patients of its own, even if it repeats a label or looks like a pooled result.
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
    bayes_factors
        Show Bayes factors even under the default priors.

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
    request = Request(
        needed=[*names, *(key for key in (subgroup, cumulative) if isinstance(key, str))],
        subgroup=subgroup,
        analysis=None if analysis is None else str(analysis).strip(),
        measure=measure,
        scale=scale,
        ci_level=ci_level,
        control=None if control is None else str(control),
        use=use,
        independent_rows=independent_rows,
    )
    reading = read(_as_source(data), request, file_options(options))
    studies = reading.studies
    if reading.apart:
        overall = {"moderator": names, "leave-one-out": leave_one_out, "cumulative": cumulative, "robust": robust}
        _require_none(reading, overall | {"trial-prior": trial_prior is not None, "bayes-factors": bayes_factors})

    likelihood, why = choose_likelihood(studies, likelihood, bool(names or mu_prior or tau_prior))
    size, basis = unit(studies, likelihood)
    mu, tau = read_priors(studies, size, mu_prior, tau_prior)
    if isinstance(tau, Jeffreys) and likelihood != "normal":
        raise InputError("Jeffreys' prior on tau belongs to the normal likelihood. Add --likelihood normal.")
    moderators = [Moderator.read(reading.sheet, name, moderator_prior, 4 * size) for name in names]
    question, contrasts = Question(studies, likelihood, mu, tau, settings.seed).adjusted(moderators)
    thresholds = _thresholds(studies, threshold)
    if reading.apart:
        asked = {name: question.take(places) for name, places in reading.groups.items()}
        results = {name: Result(one, settings, one.fit(), thresholds, size) for name, one in asked.items()}
        return separate.write(results, reading, why)
    order = extras.read_order(reading.sheet, cumulative) if cumulative else None
    extras.require_possible(question, leave_one_out, bool(cumulative), trial_prior, robust)

    result = Result(question, settings, question.engine.fit(tau, studies.labels, contrasts), thresholds, size)
    parts = [
        *([extras.regression(result, moderators, contrasts)] if moderators else []),
        *([extras.subgroups(result, reading.groups)] if reading.groups else []),
        *([extras.leave_one_out(result)] if leave_one_out else []),
        *([extras.cumulative(result, order)] if order is not None else []),
        *([extras.onward(result, trial_prior or 1, robust)] if trial_prior or robust else []),
    ]
    defaults = {name: basis for name, given in (("mu", mu_prior), ("tau", tau_prior)) if given is None}
    return write(result, reading, why, defaults, parts, bayes_factors)


def _require_none(reading: Reading, options: Mapping[str, object]) -> None:
    """Refuse the options that need an overall result, when there is none."""
    for name, given in options.items():
        if given:
            raise InputError(
                f"--{name} needs an overall result, and there is none because {reading.apart}. Choose one subgroup "
                "with --where or, if every row holds different patients, add --independent-rows."
            )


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
        if studies.ratio and value >= max(LARGE_RATIO, 3 * np.exp(np.median(studies.estimate))):
            hint = f" For {value:g}% of the control's, write {value / 100:g}"
            hint += f"; for {value:g}% lower, {1 - value / 100:g}." if value < 100 else "."
            raise InputError(f"A threshold is on the {studies.name} itself, and {value:g} is far from the data.{hint}")
        if studies.measure == "smd" and abs(value) >= max(LARGE_SMD, 2 * abs(np.median(studies.estimate))):
            raise InputError(f"A threshold is in standard deviations here, as in 0.5, so {value:g} is far too large.")
    return {value: float(np.log(value)) if studies.ratio else value for value in values}
