"""The prediction for a new study, as the prior of a new trial."""

from clinbayes import priors
from clinbayes.core.distributions import Distribution
from clinbayes.priors import Normal, Prior
from clinbayes.priors.conjugate import NORMAL

CLOSE_ENOUGH = 0.005
VAGUE = Normal(0, 2)


def as_trial_prior(prediction: Distribution, weight: float, robust: float) -> tuple[Prior, float]:
    """The smallest mixture of normals that is close to a prediction, down-weighted and made robust as asked.

    Also returns the mixture's largest error in cumulative probability.
    """
    prior, error = priors.fit_mixture(prediction, NORMAL, CLOSE_ENOUGH)
    prior = priors.downweight(prior, weight) if weight != 1 else prior
    return priors.as_prior(str(priors.robust(prior, VAGUE, robust) if robust else prior)), error
