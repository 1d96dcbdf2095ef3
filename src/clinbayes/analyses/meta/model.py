"""The PyMC model of a meta-analysis."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import betaln, expit

from clinbayes.analyses.meta.studies import Studies
from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.risks import odds_ratio_logits, risk_ratio_logs
from clinbayes.priors import Beta
from clinbayes.workflow.fit import Model, Priors

# On each study's pooled risk, and nearly flat in its log odds or its logarithm. A tighter prior acts like a continuity
# correction in every study, and its pull on the pooled effect adds up.
BASELINES = {"or": Beta(0.01, 0.01), "rr": Beta(0.01, 1)}
LARGEST_EFFECT, LARGEST_LOGIT = 500, 200  # beyond these no likelihood changes, and exponentials would overflow


def model(studies: Studies, priors: Priors) -> Model:
    """Each study's true effect theta, and a new study's, come from one normal population."""
    import pymc as pm

    prefix = "log_or_" if studies.standardised else ""
    with pm.Model(coords={"study": studies.labels}) as meta_analysis:
        mean = mu = priors[studies.centre].to_pymc(studies.centre)
        tau = priors["tau"].to_pymc("tau")
        if studies.covariates is not None:
            meta_analysis.add_coord("moderator", list(studies.contrasts))
            slopes = priors["slopes"].to_pymc("slopes", shape=len(studies.contrasts))
            pm.Deterministic("effect", np.array([*studies.contrasts.values()]) @ slopes, dims="moderator")
            mean = mu + studies.covariates @ slopes
        theta = pm.Deterministic(f"{prefix}theta", mean + tau * pm.Normal("z", dims="study"), dims="study")
        prediction = pm.Deterministic(f"{prefix}prediction", mu + tau * pm.Normal("z_new"))
        observe(studies, theta)
        if studies.standardised:
            as_risk_differences(studies, mu, theta, prediction)
    return meta_analysis


def observe(studies: Studies, theta: Any) -> None:
    """Add the studies' likelihood to the current PyMC model, given their true effects."""
    import pymc as pm

    if "study" not in (current := pm.modelcontext(None)).coords:
        current.add_coord("study", studies.labels)
    _likelihood(studies)(studies, theta)


def parts(studies: Studies) -> list[Callable[..., Any]]:
    """The functions that `model` calls for these studies, for a report to show."""
    baselines = [baseline_logits] if _likelihood(studies) is observe_two_arms else []
    return [_likelihood(studies), *baselines, *([as_risk_differences] if studies.standardised else [])]


def _likelihood(studies: Studies) -> Callable[[Studies, Any], None]:
    if studies.likelihood == "normal":
        return observe_estimates
    if studies.likelihood == "poisson":
        return observe_rates if studies.one_arm else observe_rate_ratios
    return observe_proportions if studies.one_arm else observe_two_arms


def observe_estimates(studies: Studies, theta: Any) -> None:
    """The standard errors are taken as known."""
    import pymc as pm

    pm.Normal("estimate", theta, studies.se, observed=studies.estimate, dims="study")


def observe_proportions(studies: Studies, theta: Any) -> None:
    """Theta is a log odds."""
    import pymc as pm

    pm.Binomial("events", studies.sizes[0], logit_p=theta, observed=studies.events[0], dims="study")


def observe_rates(studies: Studies, theta: Any) -> None:
    """Theta is a log rate."""
    import pymc as pm

    pm.Poisson("events", studies.sizes[0] * pm.math.exp(theta), observed=studies.events[0], dims="study")


def observe_rate_ratios(studies: Studies, theta: Any) -> None:
    """Each arm is Poisson. Given a study's total events, its baseline rate drops out."""
    import pymc as pm

    log_odds = theta + np.log(studies.sizes[0] / studies.sizes[1])
    pm.Binomial("treatment", studies.events.sum(axis=0), logit_p=log_odds, observed=studies.events[0], dims="study")


def observe_two_arms(studies: Studies, theta: Any) -> None:
    """The baseline is the pooled risk, weighted by the arms' sizes, so it belongs to neither arm."""
    import pymc as pm

    events, sizes = studies.events, studies.sizes
    logit = baseline_logits(BASELINES["rr" if studies.measure == "rr" else "or"])
    effect = theta, pm.math.clip(logit, -LARGEST_LOGIT, LARGEST_LOGIT), sizes[0] / sizes.sum(axis=0)
    if studies.measure == "rr":
        treated, control = map(pm.math.exp, risk_ratio_logs(*effect, pm.math))
    else:
        treated, control = map(pm.math.sigmoid, odds_ratio_logits(*effect, pm.math))
    pm.Binomial("treatment", sizes[0], treated, observed=events[0], dims="study")
    pm.Binomial("control", sizes[1], control, observed=events[1], dims="study")


def baseline_logits(prior: Beta) -> Any:
    """The log odds of risks that have a beta prior.

    With no events they reach far under -100, so a sampler moves on their arcsinh and never forms the risk itself.
    """
    import pymc as pm

    def logp(score: Any, a: Any, b: Any) -> Any:
        logit = pm.math.sinh(score)
        of_logit = a * logit - (a + b) * pm.math.log1pexp(logit) - betaln(prior.a, prior.b)
        return of_logit + pm.math.log(pm.math.cosh(score))

    score = pm.CustomDist("baseline_score", prior.a, prior.b, logp=logp, random=_scores, dims="study")
    return pm.math.sinh(score)


def _scores(a: Numeric, b: Numeric, rng: np.random.Generator, size: Any = None) -> Array:
    """A beta's log odds is a difference of log gammas, each drawn in a way that cannot underflow."""
    first, second = (np.log(rng.gamma(x + 1, size=size)) - rng.exponential(size=size) / x for x in (a, b))
    return np.arcsinh(first - second)


def as_risk_differences(studies: Studies, log_or: Any, theta: Any, prediction: Any) -> None:
    """How each study's events split between its arms tells its odds ratio, and their total tells its risk.

    The pooled and the predicted differences are averaged over all the patients, and a study's own is at its own risk.
    """
    import pymc as pm

    risk = pm.math.logit(pooled_risks(studies).to_pymc("risk", dims="study"))
    own_risk = pm.math.logit(own_risks(studies).to_pymc("own_risk", dims="study"))
    shares = studies.sizes.sum(axis=0) / studies.sizes.sum()
    pm.Deterministic("mu", risk_differences(studies, log_or, risk, pm.math) @ shares)
    pm.Deterministic("prediction", risk_differences(studies, prediction, risk, pm.math) @ shares)
    pm.Deterministic("theta", risk_differences(studies, theta, own_risk, pm.math), dims="study")


def pooled_risks(studies: Studies) -> Beta:
    """Each study's risk, given its part, by size, of the one event and one non-event that a uniform prior is worth."""
    return _risks(studies, studies.sizes.sum(axis=0) / studies.sizes.sum())


def own_risks(studies: Studies) -> Beta:
    """The same under Jeffreys' prior, for a study on its own. Its part of the other would rule out an unseen event."""
    return _risks(studies, 0.5)


def _risks(studies: Studies, prior: Numeric) -> Beta:
    events, totals = studies.events.sum(axis=0), studies.sizes.sum(axis=0)
    return Beta(events + prior, totals - events + prior)


def risk_differences(studies: Studies, log_odds_ratio: Numeric, risk_logit: Numeric, math: Any = np) -> Array:
    """What an odds ratio means in each study, at the logit of its pooled risk."""
    share = studies.sizes[0] / studies.sizes.sum(axis=0)
    log_odds_ratio = math.clip(log_odds_ratio, -LARGEST_EFFECT, LARGEST_EFFECT)
    treated, control = odds_ratio_logits(log_odds_ratio, risk_logit, share, math)
    sigmoid = expit if math is np else math.sigmoid
    return sigmoid(treated) - sigmoid(control)
