"""Random-effects meta-analysis and meta-regression, from the tables that reviewers have."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np

from clinbayes.analyses.meta import defaults, extras, moderators, separate
from clinbayes.analyses.meta.data import MetaReading, MetaRequest, read
from clinbayes.analyses.meta.fast import MetaQuestion, integration
from clinbayes.analyses.meta.model import model as standard_model
from clinbayes.analyses.meta.model import observe, parts
from clinbayes.analyses.meta.report import write
from clinbayes.analyses.meta.result import Result
from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.errors import InputError
from clinbayes.core.settings import Settings
from clinbayes.engines.normal_linear import OnPrecision
from clinbayes.priors import Prior, PriorLike
from clinbayes.reports.calls import reproducible
from clinbayes.reports.report import Report
from clinbayes.tables import OptionsWithFile, Source, file_options
from clinbayes.workflow.fit import Fit, ModelFunction, Priors, fit_analysis
from clinbayes.workflow.synthesis import WIDE
from clinbayes.workflow.time_to_event import require_harmful_hazard

__all__ = ["Studies", "meta", "observe", "standard_model"]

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
    outcome: Literal["harmful", "desirable"] | None = None,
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
    average: bool = False,
    bias: str | None = None,
    model: ModelFunction[Studies] | None = None,
    cross_check: bool = False,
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
        ``"or"``, ``"rr"``, ``"hr"``, ``"irr"``, ``"rd"``, ``"md"``, ``"smd"`` or ``"cor"``; for one arm,
        ``"proportion"`` or ``"rate"``.
    scale, ci_level
        Whether estimates of a ratio are ``"log"`` or ``"ratio"``, and the level of their confidence intervals.
    control
        The name of the control arm, where a column names the arms.
    use
        ``"arms"``, ``"estimates"``, ``"se"`` or ``"limits"``: which to pool, where a table disagrees with itself.
    independent_rows
        Take every row as a study with patients of its own, even if it repeats a label or looks like a pooled result.
    outcome
        Whether the event, or a higher value, is ``"harmful"`` or ``"desirable"``. It says which arm each side of a
        figure favours, and changes no number.
    likelihood
        ``"normal"``, ``"binomial"`` or ``"poisson"``. By default an exact one if any count is under 5.
    mu_prior, tau_prior
        On the analysis scale, which is the logarithm of a ratio or a rate, the log odds of a proportion, and
        Fisher's z of a correlation.
    threshold
        Clinically important values of the measure itself, such as ratios and not their logarithms.
    moderator, moderator_prior
        Columns or terms, such as ``dose*site`` or ``bs(year)``, to regress on; and a normal prior on each effect.
    subgroup
        A column whose levels are also pooled separately.
    leave_one_out, cumulative
        Refit without each study, and adding one study at a time in the order of the rows or of a named column.
    trial_prior, robust
        Write the prediction as a prior for `trial`, with this weight (1 for all) and this share of a vague prior.
    bayes_factors
        Show Bayes factors even under the default priors.
    average
        Weigh an effect against none and heterogeneity against none, and average over the four models.
    bias
        Also average over models of publication bias, which favours ``"positive"`` or ``"negative"`` effects.
    model, cross_check
        A function of the studies and the priors that replaces the PyMC model; and whether a second engine fits it too.

    Examples
    --------
    >>> data = {"log_or": [-0.5, -0.1, -0.7, 0.1, -0.3], "se": [0.2, 0.25, 0.3, 0.15, 0.35]}
    >>> print(meta(data, mu_prior="normal(mean=0, sd=2)").estimates["mu"])
    -0.25 (95% credible interval -0.66 to 0.11)
    """
    settings, names = Settings.of(options), [moderator] if isinstance(moderator, str) else list(moderator)
    if names and subgroup:
        raise InputError("Give moderators or a subgroup, not both. A column of labels can be a moderator.")
    if moderator_prior is not None and not names:
        raise InputError("--moderator-prior needs a --moderator.")
    request = MetaRequest(
        needed=[key for key in (subgroup, cumulative) if isinstance(key, str)],
        moderators=names,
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
    settings, favoured = _named(settings, reading), _favoured_below(outcome, reading)
    require_harmful_hazard(reading.studies.measure, settings.outcome_name, outcome == "desirable")
    refits = {"leave-one-out": leave_one_out, "cumulative": cumulative, "bayes-factors": bayes_factors}
    refits |= {"bias": bias is not None, "average": average}
    if model is not None:
        _require_standard_model(refits | {"subgroup": reading.groups})
    if reading.apart:
        onward = {"trial-prior": trial_prior is not None, "robust": robust}
        _require_overall(reading, refits | onward | {"moderator": names, "cross-check": cross_check})

    if average or bias is not None:
        from clinbayes.analyses.meta import averaging

        averaging.require_possible(reading.studies, bias, bool(names))

    likelihood, why = defaults.choose_likelihood(reading.studies, likelihood, bool(names or mu_prior or tau_prior))
    studies = replace(reading.studies, likelihood=likelihood)
    unit, thresholds = defaults.unit(studies), _thresholds(studies, threshold)
    priors = defaults.read_priors(studies, unit.size, mu_prior, tau_prior)
    terms: list[moderators.Moderator] = []
    if names:
        studies, terms = moderators.read(reading.sheet, studies, names, moderator_prior, WIDE * unit.size)
        priors = {**priors, "slopes": moderators.slopes_prior(terms)}
    question = MetaQuestion(studies, priors, settings.seed)
    if reading.apart:
        asked = {name: question.take(places) for name, places in reading.groups.items()}
        results = {name: Result(one, _fit(one, settings), thresholds, favoured) for name, one in asked.items()}
        return separate.write(results, reading, why)
    order = extras.read_order(reading.sheet, cumulative) if cumulative else None
    extras.require_possible(studies, leave_one_out, bool(cumulative), trial_prior, robust)

    result = Result(question, _fit(question, settings, model, bool(trial_prior or robust)), thresholds, favoured)
    if model is not None:
        _require_used(result.fit, priors, {studies.centre: mu_prior, "tau": tau_prior, "slopes": moderator_prior})
    optional = [
        *([extras.regression(result, terms)] if terms else []),
        *([extras.subgroups(result, reading.groups, reading.grouped_by)] if reading.groups else []),
        *([extras.leave_one_out(result)] if leave_one_out else []),
        *([extras.cumulative(result, order)] if order is not None else []),
        *([extras.onward(result, trial_prior or 1, robust)] if trial_prior or robust else []),
    ]
    unstated = [name for name, given in (("mu", mu_prior), ("tau", tau_prior)) if given is None]
    choices = defaults.Choices(why, unit, unstated, bayes_factors, cross_check)
    report = write(result, reading, choices, optional)
    return averaging.extended(report, result, choices, bias, reading.excluded) if average or bias else report


def _named(settings: Settings, reading: MetaReading) -> Settings:
    """The file's names fill in for the user's, unless that would give both arms one name."""
    names = dict(reading.names)
    arms = [getattr(settings, key) or names.get(key, "") for key in ("treatment_name", "control_name")]
    if arms[0].casefold() == arms[1].casefold():
        names |= {"treatment_name": "", "control_name": ""}
    return settings.named(**names)


def _favoured_below(outcome: str | None, reading: MetaReading) -> str:
    """The arm that a lower value favours, or "" if nobody has said."""
    if outcome is None:
        return reading.favoured_below
    if outcome not in ("harmful", "desirable"):
        raise InputError(f"The outcome is 'harmful' or 'desirable', not {outcome!r}. To name it, use --outcome-name.")
    if reading.studies.one_arm or reading.studies.measure == "cor":
        raise InputError("--outcome says which of two arms is favoured, and these data compare none. Leave it out.")
    return "treatment" if outcome == "harmful" else "control"


def _fit(
    question: MetaQuestion, settings: Settings, own: ModelFunction[Studies] | None = None, predicts: bool = False
) -> Fit:
    """``predicts`` is whether an option needs the prediction, which the user's ``own`` model may otherwise lack."""
    studies = question.studies
    needs = ["mu", "theta", *["effect"] * bool(studies.contrasts), *["prediction"] * predicts]
    fast = integration(question)
    fit = fit_analysis(standard_model, studies, question.priors, settings, fast=fast, own=own, needs=needs)
    if own is None:
        return replace(fit, code=[*fit.code, *parts(studies)])
    if len(fit.posterior.names("theta")) != len(studies):
        raise InputError(f"The model's 'theta' must hold one true effect for each of the {len(studies):,} studies.")
    return fit


def _require_standard_model(options: Mapping[str, object]) -> None:
    for name, given in options.items():
        if given:
            keyword = name.replace("-", "_")
            raise InputError(f"`{keyword}` is computed for the standard model alone. Leave out either it or `model`.")


def _require_used(fit: Fit, priors: Priors, given: Mapping[str, object]) -> None:
    """Refuse a prior that was given, and that the user's own model passes over."""
    for name, prior in given.items():
        read_back = isinstance(priors.get(name), Prior) and not isinstance(priors[name], OnPrecision)
        if prior is not None and (
            fit.priors.get(name) is not priors[name] if read_back else name not in fit.model.named_vars
        ):
            raise InputError(
                f"The model does not use the prior {prior}. Write priors[{name!r}].to_pymc({name!r}) in it, or "
                "leave that prior out."
            )


def _require_overall(reading: MetaReading, options: Mapping[str, object]) -> None:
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


def _thresholds(studies: Studies, threshold: float | Sequence[float]) -> list[float]:
    """No effect, if there are two arms, then the thresholds as they are shown."""
    values = np.atleast_1d(threshold).astype(float).tolist()
    for value in values:
        if not np.isfinite(value) or ((studies.ratio or studies.one_arm) and value <= 0):
            raise InputError(f"A threshold is on the {studies.name} itself, so it cannot be {value:g}.")
        if studies.measure == "rd" and abs(value) >= 1:
            raise InputError(f"A threshold is a difference of risks: for {value:g} points write {value / 100:g}.")
        if studies.measure == "cor" and abs(value) >= 1:
            raise InputError(f"A threshold is a correlation here, so it lies between -1 and 1, and not at {value:g}.")
        if studies.measure == "proportion" and value >= 1:
            raise InputError(f"A threshold is a fraction under 1: for {value:g}% write {value / 100:g}.")
        if studies.ratio and value >= max(LARGE_RATIO, 3 * np.exp(np.median(studies.estimate))):
            hint = f" For {value:g}% of the control's, write {value / 100:g}"
            hint += f"; for {value:g}% lower, {1 - value / 100:g}." if value < 100 else "."
            raise InputError(f"A threshold is on the {studies.name} itself, and {value:g} is far from the data.{hint}")
        if studies.measure == "smd" and abs(value) >= max(LARGE_SMD, 2 * abs(np.median(studies.estimate))):
            raise InputError(f"A threshold is in standard deviations here, as in 0.5, so {value:g} is far too large.")
    return [*dict.fromkeys([*([] if studies.one_arm else [float(studies.ratio)]), *values])]
