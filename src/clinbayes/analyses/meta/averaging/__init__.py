"""Averaging over models with and without an effect, heterogeneity and publication bias."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from clinbayes.analyses.meta.averaging import priors as plausible_priors
from clinbayes.analyses.meta.averaging.data import DIRECTIONS, Literature
from clinbayes.analyses.meta.averaging.ensemble import Ensemble, Member
from clinbayes.analyses.meta.averaging.fast import integration
from clinbayes.analyses.meta.averaging.forms import PRIOR_PROBABILITIES, Form, SmallStudies, forms
from clinbayes.analyses.meta.averaging.model import model as standard_model
from clinbayes.analyses.meta.averaging.model import select
from clinbayes.analyses.meta.averaging.report import extend
from clinbayes.analyses.meta.averaging.result import Averaging
from clinbayes.analyses.meta.defaults import Choices
from clinbayes.analyses.meta.fast import MetaQuestion
from clinbayes.analyses.meta.result import Result
from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.distributions import Estimate, Mapped
from clinbayes.core.errors import InputError
from clinbayes.core.posterior import Posterior
from clinbayes.core.progress import stage
from clinbayes.core.settings import Settings
from clinbayes.engines.normal_linear import CommonEffect
from clinbayes.reports.report import Report
from clinbayes.workflow.fit import Fit, Priors, fit_analysis

__all__ = ["extended", "require_possible", "standard_model"]

MAX_STUDIES = 1000  # with publication bias


def require_possible(studies: Studies, bias: str | None, moderated: bool) -> None:
    """Refuse what cannot be averaged, before anything is fitted."""
    option = "--average" if bias is None else "--bias"
    if bias is not None and bias not in DIRECTIONS:
        raise InputError(
            f"--bias is the direction of the results that publication favours, positive or negative, not {bias!r}. "
            "For a ratio, negative means below 1."
        )
    if studies.one_arm:
        raise InputError(f"{option} weighs an effect against none, and one arm has no effect to weigh. Leave it out.")
    if moderated:
        raise InputError(f"{option} takes no moderator. Leave out one of them, or choose the studies with --where.")
    if bias is not None and len(studies) > MAX_STUDIES:
        raise InputError(f"--bias takes up to {MAX_STUDIES:,} studies, and there are {len(studies):,}.")


def extended(report: Report, result: Result, choices: Choices, bias: str | None, excluded: str) -> Report:
    """The usual report, led by the averaged result. ``bias`` is the direction that publication favours, if any."""
    stated = [name for name in ("mu", "tau") if name not in choices.defaults]
    averaging = _adjust(result, stated, bias) if bias else _average(result, stated)
    return extend(report, averaging, choices.cross_check, excluded)


def _average(result: Result, stated: Collection[str]) -> Averaging:
    """The four models without bias, by the analysis's own likelihood. ``stated`` names the priors that were given."""
    question, studies = result.question, result.question.modelled.studies
    priors, basis = _plausible(studies, question, stated)

    def member(form: Form, priors: Priors) -> Member:
        tau = priors["tau"] if form.heterogeneity else CommonEffect()
        asked = question.under({question.studies.centre: priors["mu"], "tau": tau})
        if not form.effect:
            return Member(form, Estimate(asked.null_evidence()))
        posterior = asked.fit()
        return Member(form, _log_evidence(posterior), posterior)

    def weigh(priors: Priors) -> Ensemble:
        return Ensemble([member(form, priors) for form in forms()])

    priors = {name: priors[name] for name in ("mu", "tau")}
    return Averaging(result, studies, priors, basis * (len(stated) < 2), weigh(priors), weigh)


@stage("Weighing 36 models")
def _adjust(result: Result, stated: Collection[str], bias: str) -> Averaging:
    """The same four with each form of publication bias too, by the normal likelihood."""
    studies = replace(result.studies, likelihood="normal")
    priors, basis = _plausible(studies, result.question, stated)
    data = Literature(studies, DIRECTIONS[bias], Form(True, True), float(result.posterior["mu"].ppf(0.5)))
    every_form = [form for each in PRIOR_PROBABILITIES for form in forms(each)]
    fits = {form: _fit(replace(data, form=form), priors, result.settings) for form in every_form}

    def member(form: Form, priors: Priors) -> Member:
        fit, used = fits[form], _used(form, priors)
        posterior = fit.posterior if used == fit.priors else fit.solve(used)[1]
        if form.effect and data.stabilised:
            posterior = replace(posterior, marginals={"mu": Mapped(posterior["mu"], data.reported, data.modelled)})
        return Member(form, _log_evidence(posterior), posterior)

    def weigh(priors: Priors) -> Ensemble:
        return Ensemble([member(form, priors) for form in every_form])

    return Averaging(result, studies, priors, basis, weigh(priors), weigh, data, fits)


def _plausible(studies: Studies, question: MetaQuestion, stated: Collection[str]) -> plausible_priors.Plausible:
    given = {"mu": question.mu_prior, "tau": question.tau_prior}
    return plausible_priors.plausible(studies, {name: given[name] for name in stated})


def _used(form: Form, priors: Priors) -> Priors:
    slope: Sequence[str] = [form.bias.name] if isinstance(form.bias, SmallStudies) else []
    return {name: priors[name] for name in [*["mu"] * form.effect, *["tau"] * form.heterogeneity, *slope]}


def _fit(data: Literature, priors: Priors, settings: Settings) -> Fit:
    fit = fit_analysis(standard_model, data, _used(data.form, priors), settings, fast=integration())
    return replace(fit, code=[*fit.code, select])


def _log_evidence(posterior: Posterior) -> Estimate:
    assert posterior.log_evidence is not None  # every prior here is proper
    return posterior.log_evidence
