"""A prior's effective sample size: the expected local information ratio (ELIR).

It is the prior mean of the curvature of the log prior over the Fisher information of one observation (Neuenschwander,
Weber, Schmidli and O'Hagan 2020, Biometrics 76:578). A mixture's curvature is the mean of its components' curvatures,
less the variance of their scores. The first term has a closed form, which holds all that is singular at a shape just
above 1. The second is the same on the log odds or log rate as on the natural scale, and is integrated there.
"""

import numpy as np
from scipy.special import expit, log_expit

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.core.settings import require_positive
from clinbayes.priors.bounded import Beta
from clinbayes.priors.conjugate import BETA, GAMMA, NORMAL, components, parameters
from clinbayes.priors.parse import PriorLike, as_prior
from clinbayes.priors.unbounded import Gamma, Normal

_STEPS = np.sinh(np.linspace(-8, 8, 1201))  # from each component's mode, in its spreads
_HIGHEST_LOG = 300  # of a rate


def effective_sample_size(prior: PriorLike, unit_sd: float | None = None) -> float:
    """The ELIR of a beta, normal or gamma prior, or of a mixture of one of those families.

    It counts patients for a beta on a risk, and exposure for a gamma on a Poisson rate. For a normal on a mean, it
    counts observations whose SD is ``unit_sd``. Components of weight 0 play no part.

    The ELIR diverges if a shape is under 1. Such a shape is raised to just above 1, and the fraction of a patient that
    this adds is taken off again. One beta then has the size a + b, which is its ELIR on the log odds scale. A shape
    of exactly 1 holds no information, so a nearly flat mixture's ELIR can be negative; it is given as 0.

    Examples
    --------
    >>> print(f"{effective_sample_size('beta(1.1, 9)'):.1f}")
    10.1
    >>> print(f"{effective_sample_size('0.8*beta(10, 2) + 0.2*beta(1, 1)'):.2f}")
    7.65
    """
    prior = as_prior(prior) if isinstance(prior, str) else prior
    families = {type(part) for _, part in components(prior)}
    if families not in ({Beta}, {Normal}, {Gamma}):
        raise InputError(f"The effective sample size needs betas, normals or gammas, all of one family; not {prior}.")
    if (families == {Normal}) != (unit_sd is not None):
        raise InputError("Give unit_sd, the SD of one observation, for a normal prior and for no other.")
    weights, first, second = parameters(prior)[..., None]
    if unit_sd is not None:
        return _of_normals(weights, first, second) * require_positive(unit_sd, "unit_sd") ** 2
    return max(0.0, (_of_betas if families == {Beta} else _of_gammas)(weights, first, second))


def _of_betas(weights: Array, a: Array, b: Array) -> float:
    own = np.where(a == 1, 0, b) + np.where(b == 1, 0, a)  # a shape of exactly 1 has no curvature
    own = np.where(np.minimum(a, b) < 1, a + b, own)
    a, b = np.maximum(a, 1), np.maximum(b, 1)
    x = _nodes(np.log(a / b), np.sqrt(1 / a + 1 / b))
    scores = a * expit(-x) - b * expit(x)
    log_joint = np.log(weights) + BETA.log_density(x, a, b) - log_expit(x) - log_expit(-x)
    return float(np.sum(weights * own)) - _disagreement(x, log_joint, scores)


def _of_gammas(weights: Array, shape: Array, rate: Array) -> float:
    own = np.where(shape == 1, 0, rate)
    shape = np.maximum(shape, 1)
    x = _nodes(np.log(shape / rate), shape**-0.5)
    x = x[x < _HIGHEST_LOG]
    log_joint = np.log(weights) + GAMMA.log_density(x, shape, rate) - x
    return float(np.sum(weights * own)) - _disagreement(x, log_joint, shape - rate * np.exp(x))


def _of_normals(weights: Array, mean: Array, sd: Array) -> float:
    x = _nodes(mean, sd)
    log_joint = np.log(weights) + NORMAL.log_density(x, mean, sd)
    return float(np.sum(weights / sd**2)) - _disagreement(x, log_joint, (mean - x) / sd**2)


def _nodes(modes: Array, spreads: Array) -> Array:
    return np.unique(modes + spreads * _STEPS)


def _disagreement(x: Array, log_joint: Array, scores: Array) -> float:
    """The integral of the variance of the components' scores.

    ``log_joint`` is each one's weighted density over one observation's information, shaped (component, node).
    """
    joint = np.exp(log_joint)
    total = joint.sum(axis=0)
    mean = (joint * scores).sum(axis=0) / np.where(total > 0, total, 1)
    deviations = np.where(joint > 0, scores - mean, 0)
    return float(np.trapezoid((joint * deviations**2).sum(axis=0), x))
