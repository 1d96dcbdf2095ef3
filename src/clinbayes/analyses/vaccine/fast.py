"""The posterior of the overall efficacy: a closed form, or one integral."""

from collections.abc import Mapping

import numpy as np
from scipy.special import betaln, expit, log_expit, logit, logsumexp

from clinbayes.analyses.vaccine.data import Strata
from clinbayes.analyses.vaccine.panel import AtEqualTime, as_stated, rescaled_share
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Estimate, Grid, Mapped
from clinbayes.core.posterior import Posterior
from clinbayes.engines.conjugate import beta_binomial, log_choose
from clinbayes.engines.likelihood import on_grid
from clinbayes.priors import Beta, Mixture, Prior
from clinbayes.workflow.fit import FastPath, Fit
from clinbayes.workflow.guard import same_model, shares_to_compare

# Distances from the estimate, in standard errors: close together near it, and far enough for any beta's tails.
_NODES = np.sinh(np.linspace(-18, 18, 1201))


def fast_path(data: Strata, primary: Prior) -> FastPath[Strata]:
    """It is named for the way that the primary prior is solved."""
    name = "closed form" if _is_conjugate(data, primary) else "direct integration"
    return FastPath(name, lambda strata, priors, _: solve(strata, priors["share"]), _guard)


def efficacy_from(share: Distribution, time_ratio: float) -> Mapped:
    """The distribution of one minus the rate ratio, from that of the share of cases at this ratio of person-time."""
    if isinstance(share, Mapped) and share.forward is expit:  # its log odds keep their digits where it is near 1
        shift = np.log(time_ratio)
        return Mapped(
            share.base, lambda x: -np.expm1(x - shift), lambda e: shift + np.log1p(-np.minimum(e, 1)), increasing=False
        )
    return Mapped(
        share,
        lambda x: 1 - x / (1 - x) / time_ratio,
        lambda efficacy: 1 / (1 + 1 / (time_ratio * np.maximum(1 - efficacy, 0))),
        increasing=False,
    )


def solve(data: Strata, prior: Prior) -> Posterior:
    """The posterior of the standard model, under this prior on the share."""
    on_vaccine, totals = data.cases[:, 0], data.cases.sum(axis=1)
    constant = log_choose(totals, on_vaccine).sum()
    if _is_conjugate(data, prior):
        share, evidence = beta_binomial(prior, int(on_vaccine.sum()), int(totals.sum()))
        evidence += constant - log_choose(totals.sum(), on_vaccine.sum())
        marginals = _on_each_scale(data, prior, share)
        return Posterior("Closed form.", marginals=marginals, log_evidence=Estimate(float(evidence)))
    estimate, se = mantel_haenszel(data)
    nodes = estimate + np.log(data.time_ratio) + se * _NODES
    grid = Grid.fit(lambda log_odds: constant + _log_kernel(data, prior, log_odds), nodes)
    return on_grid(_on_each_scale(data, prior, Mapped.expit(grid)), grid)


def _is_conjugate(data: Strata, prior: Prior) -> bool:
    """Whether every stratum has the ratio of person-time at which the prior is a beta distribution."""
    return not isinstance(prior, AtEqualTime) and np.allclose(data.time_ratios, data.time_ratio, rtol=1e-12, atol=0)


def _on_each_scale(data: Strata, prior: Prior, share: Distribution) -> dict[str, Distribution]:
    marginals = {"share": share, "efficacy": efficacy_from(share, data.time_ratio)}
    if isinstance(prior, AtEqualTime):
        equal = Mapped(share, prior.equal_time_share, lambda x: rescaled_share(np.clip(x, 0, 1), prior.time_ratio))
        marginals["equal_time_share"] = equal
    return marginals


def _log_kernel(data: Strata, prior: Prior, log_odds: Array) -> Array:
    """The log prior and log likelihood of the share's log odds, without the binomial coefficients."""
    in_strata = log_odds[:, None] + np.log(data.time_ratios / data.time_ratio)
    likelihood = log_expit(in_strata) @ data.cases[:, 0] + log_expit(-in_strata) @ data.cases[:, 1]
    stated_log_odds = log_odds - np.log(prior.time_ratio) if isinstance(prior, AtEqualTime) else log_odds
    return likelihood + _log_odds_density(as_stated(prior), stated_log_odds)


def _guard(data: Strata, fit: Fit) -> list[Check]:
    prior, share = fit.priors["share"], fit.posterior["share"]
    shares = shares_to_compare(prior, share)
    scales = {name: each for name, each in fit.posterior.marginals.items() if isinstance(each, Mapped)}
    draws = {name: each.forward(shares if each.base is share else logit(shares)) for name, each in scales.items()}
    draws["share"] = shares

    def joint(draws: Mapping[str, Array]) -> Array:
        if _is_conjugate(data, prior):
            # Without this constant, the result is as large as its terms, so the check allows for their rounding.
            return share.logpdf(shares) - log_choose(data.cases.sum(), data.cases[:, 0].sum())
        free = draws.get("equal_time_share", shares)
        return _log_kernel(data, prior, logit(shares)) - np.log(free * (1 - free))

    return same_model(fit, joint, draws)


def mantel_haenszel(data: Strata) -> tuple[float, float]:
    """The stratified log rate ratio and a rough standard error. Half a case is spread over each arm."""
    cases = data.cases + 0.5 * data.times / data.times.sum(axis=0)
    weighted = (cases * data.times[:, ::-1] / data.times.sum(axis=1, keepdims=True)).sum(axis=0)
    return float(np.log(weighted[0] / weighted[1])), float(np.sqrt((1 / cases.sum(axis=0)).sum()))


def _log_odds_density(share: Prior, log_odds: Array) -> Array:
    """The log density of a share's log odds, which stays exact where the share itself rounds to 0 or 1."""
    if isinstance(share, Mixture):
        parts = [_log_odds_density(part, log_odds) for part in share.components]
        return logsumexp(parts, b=np.array(share.weights)[:, None], axis=0)
    a, b = (share.a, share.b) if isinstance(share, Beta) else (1, 1)
    return a * log_expit(log_odds) + b * log_expit(-log_odds) - betaln(a, b)
