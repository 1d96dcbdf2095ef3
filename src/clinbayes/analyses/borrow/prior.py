"""The prediction for a new control arm, as a prior that can be typed."""

from dataclasses import dataclass

from clinbayes import priors
from clinbayes.analyses.borrow.data import ControlArms
from clinbayes.analyses.borrow.scales import SCALES, vague_component, worth
from clinbayes.priors import Prior
from clinbayes.priors.approximation import CLOSE_ENOUGH
from clinbayes.workflow.fit import Fit

_CLOSE_TO_DRAWS = 0.01  # a closer fit to a sampler's draws would follow their noise


@dataclass(frozen=True)
class Borrowed:
    """The ``mixture`` that follows the prediction to within ``error``, and the ``prior`` with its robust component.

    Each has an effective sample size.
    """

    mixture: Prior
    error: float
    mixture_ess: float
    prior: Prior
    ess: float


def borrowed(history: ControlArms, fit: Fit, robust: float) -> Borrowed:
    """``robust`` is the weight of the vague component."""
    prediction = fit.posterior["prediction"]
    is_exact = "prediction" in fit.posterior.marginals
    family = SCALES[history.kind].family
    mixture, error = priors.fit_mixture(prediction, family, CLOSE_ENOUGH if is_exact else _CLOSE_TO_DRAWS)
    prior = mixture
    if robust:
        prior = priors.robust(mixture, vague_component(history, prediction), robust)
    return Borrowed(mixture, error, worth(history, mixture), prior, worth(history, prior))
