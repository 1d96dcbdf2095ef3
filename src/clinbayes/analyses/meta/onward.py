"""The prediction for a new study, as the prior of a new trial."""

import numpy as np
from scipy.special import ndtr, softmax

from clinbayes import priors
from clinbayes.core.arrays import Array
from clinbayes.core.distributions import Distribution
from clinbayes.priors import Mixture, Normal, Prior

CLOSE_ENOUGH = 0.005
MAX_COMPONENTS = 4
VAGUE = Normal(0, 2)


def as_trial_prior(prediction: Distribution, weight: float, robust: float) -> tuple[Prior, float]:
    """The smallest mixture of normals that is close to a prediction, down-weighted and made robust as asked.

    Also returns the mixture's largest error in cumulative probability.
    """
    scores = np.linspace(-3.8, 3.8, 153)
    x, masses = prediction.ppf(ndtr(scores)), softmax(-(scores**2) / 2)
    for size in range(1, MAX_COMPONENTS + 1):
        prior = _mixture(x, masses, size)
        if (error := float(np.abs(prior.cdf(x) - ndtr(scores)).max())) < CLOSE_ENOUGH:
            break
    prior = priors.downweight(prior, weight) if weight != 1 else prior
    return priors.as_prior(str(priors.robust(prior, VAGUE, robust) if robust else prior)), error


def _mixture(x: Array, masses: Array, size: int) -> Prior:
    """Maximum likelihood by EM, from components of one centre and several widths."""
    centre = x[x.size // 2]
    weights, means = np.full((size, 1), 1 / size), np.full((size, 1), centre)
    sds = masses @ np.abs(x - centre) * 2.5 ** (np.arange(size)[:, None] - size / 2)
    for _ in range(300):
        shares = masses * softmax(np.log(weights) + Normal(means, sds).logpdf(x), axis=0)
        weights = shares.sum(axis=1, keepdims=True)
        means = (shares * x).sum(axis=1, keepdims=True) / weights
        sds = np.sqrt((shares * (x - means) ** 2).sum(axis=1, keepdims=True) / weights + 1e-8)
    weights = np.maximum(weights.ravel(), 0.001).round(3)
    weights[weights.argmax()] += 1 - weights.sum()
    parts = [Normal(float(f"{m:.4g}"), float(f"{s:.4g}")) for m, s in zip(means.ravel(), sds.ravel(), strict=True)]
    return Mixture(tuple(weights.round(3).tolist()), tuple(parts)) if size > 1 else parts[0]
