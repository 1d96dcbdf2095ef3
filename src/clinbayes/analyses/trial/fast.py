"""The likelihood of the log ratio, integrated once, and the posterior under each prior."""

from collections.abc import Sequence

from clinbayes.analyses.trial.data import Arms, PublishedRatio
from clinbayes.analyses.trial.model import model
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Estimate, Mapped
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.engines.likelihood import Likelihood
from clinbayes.priors import Prior

FEW = 5  # patients without the event


def posteriors(
    data: Arms | PublishedRatio, priors: Sequence[Prior], settings: Settings
) -> tuple[Likelihood, list[Posterior]]:
    """For counts, the PyMC model's own density is integrated over the baseline."""
    if isinstance(data, PublishedRatio):
        likelihood = Likelihood.normal(*data.approximation())
        return likelihood, [_from_ratio(data, likelihood, prior) for prior in priors]
    from clinbayes.engines.slices import Slices

    # A risk near 1 leaves a risk ratio almost no room on one side of 1.
    near_one = data.measure == "rr" and any(arm.total - arm.events < FEW for arm in (data.treatment, data.control))
    slices = Slices.of(model(data, {}), *data.approximation(), corner=1 / data.patients if near_one else None)
    return slices.likelihood, [slices.posterior(prior, settings.rng()) for prior in priors]


def _from_ratio(data: PublishedRatio, likelihood: Likelihood, prior: Prior) -> Posterior:
    log_ratio = likelihood.update(prior)
    marginals: dict[str, Distribution] = {"log_ratio": log_ratio, data.measure: Mapped.exp(log_ratio)}
    if (risk := data.control_risk) is not None:
        marginals["rd"] = Mapped(
            log_ratio, lambda x: data.treated_risk(x) - risk, lambda rd: data.log_ratio_at(rd + risk)
        )
    return Posterior(
        f"Numerical integration over {log_ratio.x.size:,} nodes.",
        marginals=marginals,
        checks=(Check.close("integration error", log_ratio.error, 0, 2e-4, "The change on halving the nodes."),),
        log_evidence=Estimate(log_ratio.log_integral, log_ratio.error),
    )
