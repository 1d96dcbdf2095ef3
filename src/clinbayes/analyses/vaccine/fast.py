"""The models' fast paths: a closed form or one integral for efficacy, and the subgroups' model rescaled for NUTS."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betaln, log_expit, logsumexp

from clinbayes.analyses.vaccine.data import Strata, Subgroups
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Estimate, Grid, Mapped
from clinbayes.core.posterior import Posterior
from clinbayes.engines.conjugate import beta_binomial, log_choose
from clinbayes.priors import Beta, Mixture, Prior

# Distances from the estimate, in standard errors: close together near it, and far enough for any beta's tails.
_NODES = np.sinh(np.linspace(-18, 18, 1201))


@dataclass(frozen=True)
class SharePrior:
    """A prior on the vaccine arm's share of cases, if its person-time is ``time_ratio`` times the control's."""

    share: Prior
    time_ratio: float = 1.0

    @property
    def efficacy(self) -> Distribution:
        """The distribution of one minus the rate ratio."""
        return Mapped(
            self.share,
            lambda share: 1 - share / (1 - share) / self.time_ratio,
            lambda efficacy: 1 / (1 + 1 / (self.time_ratio * np.maximum(1 - efficacy, 0))),
            increasing=False,
        )

    def updated(self, data: Strata) -> "SharePrior | None":
        """The posterior in the same form, which it has only if every stratum has this ratio of person-time."""
        if not np.allclose(data.time_ratios, self.time_ratio, rtol=1e-12, atol=0):
            return None
        share, _ = beta_binomial(self.share, int(data.cases[:, 0].sum()), int(data.cases.sum()))
        return SharePrior(share, self.time_ratio)


def fit(data: Strata, prior: SharePrior) -> Posterior:
    """The posterior of `model.model`."""
    on_vaccine, totals = data.cases[:, 0], data.cases.sum(axis=1)
    constant = log_choose(totals, on_vaccine).sum()
    if after := prior.updated(data):
        summed = on_vaccine.sum(), totals.sum()
        evidence = beta_binomial(prior.share, *summed)[1] - log_choose(totals.sum(), on_vaccine.sum()) + constant
        return Posterior("Closed form.", marginals={"efficacy": after.efficacy}, log_evidence=Estimate(float(evidence)))

    def log_density(log_ratio: Array) -> Array:
        log_odds = log_ratio[:, None] + np.log(data.time_ratios)
        likelihood = log_expit(log_odds) @ on_vaccine + log_expit(-log_odds) @ (totals - on_vaccine) + constant
        return likelihood + _log_odds_density(prior.share, log_ratio + np.log(prior.time_ratio))

    estimate, se = mantel_haenszel(data)
    grid = Grid.fit(log_density, estimate + se * _NODES)
    return Posterior(
        f"Numerical integration over {grid.x.size:,} nodes.",
        marginals={"efficacy": efficacy_from(grid)},
        checks=(Check.close("integration error", grid.error, 0, 2e-4, "The change on halving the nodes."),),
        log_evidence=Estimate(grid.log_integral, grid.error),
    )


def efficacy_from(log_ratio: Distribution) -> Distribution:
    """The distribution of efficacy, from that of the log rate ratio."""
    return Mapped(log_ratio, lambda x: -np.expm1(x), lambda e: np.log1p(-np.minimum(e, 1)), increasing=False)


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


def sampled_model(data: Subgroups, priors: Mapping[str, Prior]) -> Any:
    """`subgroup_model`, with each normal variable measured from its approximate posterior given tau.

    That spares NUTS a funnel at any count. The prior on mu must be normal, with mean 0.
    """
    import pymc as pm

    def by_factor(values: Any) -> Any:
        return pm.math.zeros(len(data.factors))[factor].inc(values)

    log_times, factor = np.log(data.strata.time_ratios), data.factor
    cases, mean_sd = data.strata.cases, priors["mu"].spread
    with pm.Model() as pooled:
        crude = pm.Data("crude", np.log(cases + 0.5) @ [1, -1] - log_times)
        variance = pm.Data("variance", (1 / (cases + 0.5)).sum(axis=1))
        tau = priors["tau"].to_pymc("tau", shape=len(data.factors))
        weight = 1 / (variance + tau[factor] ** 2)

        scale = (by_factor(weight) + mean_sd**-2) ** -0.5
        centre = by_factor(weight * crude) * scale**2
        mu = pm.Deterministic("mu", centre + scale * pm.Flat("u", shape=len(data.factors)))
        pm.Potential("mu_prior", pm.math.log(scale) - (mu / mean_sd) ** 2 / 2)

        scale, centre = pm.math.sqrt(variance * weight), tau[factor] * weight * (crude - mu[factor])
        z = centre + scale * pm.Flat("v", shape=len(data.names))
        pm.Potential("z_prior", pm.math.log(scale) - z**2 / 2)
        log_ratio = pm.Deterministic("log_ratio", mu[factor] + tau[factor] * z)

        log_odds, totals = log_ratio + pm.Data("log_times", log_times), pm.Data("totals", cases.sum(axis=1))
        pm.Potential("binomial", pm.Data("cases", cases[:, 0]) * log_odds - totals * pm.math.log1pexp(log_odds))
    return pooled
