"""The posterior of a proportion: a closed form under beta priors, and one integral under any other."""

from collections.abc import Mapping

from scipy.special import xlog1py, xlogy

from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Estimate
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.engines.conjugate import beta_binomial, is_beta, log_choose
from clinbayes.engines.likelihood import Likelihood, on_grid
from clinbayes.priors import Beta, Prior
from clinbayes.tables.counts import Counts
from clinbayes.workflow.fit import FastPath, Fit, Priors
from clinbayes.workflow.guard import same_model, shares_to_compare


def fast_path(primary: Prior) -> FastPath[Counts]:
    """It is named for the way that the primary prior is solved."""
    return FastPath("closed form" if is_beta(primary) else "direct integration", _solve, _guard)


def log_likelihood(counts: Counts, p: Numeric) -> Numeric:
    """The binomial log probability of the counts."""
    events, total = counts
    return log_choose(total, events) + xlogy(events, p) + xlog1py(total - events, -p)


def _solve(counts: Counts, priors: Priors, _: Settings) -> Posterior:
    if is_beta(priors["p"]):
        exact, evidence = beta_binomial(priors["p"], *counts)
        return Posterior("Closed form.", marginals={"p": exact}, log_evidence=Estimate(float(evidence)))
    flat = Beta(counts.events + 1, counts.total - counts.events + 1)
    grid = Likelihood(lambda p: log_likelihood(counts, p), flat.ppf(0.5), flat.spread).update(priors["p"])
    return on_grid({"p": grid}, grid)


def _guard(counts: Counts, fit: Fit) -> list[Check]:
    prior, posterior = fit.priors["p"], fit.posterior["p"]

    def joint(draws: Mapping[str, Array]) -> Array:
        p = draws["p"]
        density = posterior.logpdf(p) if is_beta(prior) else prior.logpdf(p) + log_likelihood(counts, p)
        # Without this constant, the result is as large as its terms, so the check allows for their rounding.
        return density - log_choose(counts.total, counts.events)

    return same_model(fit, joint, {"p": shares_to_compare(prior, posterior)})
