"""Each arm's conjugate update, and the contrasts between the two posteriors."""

from collections.abc import Mapping

import numpy as np

from clinbayes.analyses.trial.data import Arms
from clinbayes.analyses.trial.measures import OF_RISKS
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Estimate
from clinbayes.core.points import RESAMPLED
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.engines.conjugate import beta_binomial
from clinbayes.engines.contrasts import Contrast
from clinbayes.priors import Prior
from clinbayes.priors.conjugate import parameters
from clinbayes.workflow.fit import FastPath, Fit, Priors
from clinbayes.workflow.guard import POINTS, same_model

_LOWEST, _HIGHEST = 1e-150, 1 - 1e-16  # of a drawn risk, so that every ratio is finite
_GUARD_EDGE = 1e-8  # nearer to 0 or 1 than this, a risk has too few digits to compare densities at


def _solve(data: Arms, priors: Priors, settings: Settings) -> Posterior:
    treated, one = beta_binomial(priors["risk_treatment"], *data.treatment)
    control, other = beta_binomial(priors["risk_control"], *data.control)
    marginals: dict[str, Distribution] = {"risk_treatment": treated, "risk_control": control}
    marginals |= {measure: Contrast(treated, control, measure) for measure in OF_RISKS}
    rng = settings.rng()
    return Posterior(
        "Each arm's posterior in closed form, and their contrasts by numerical integration.",
        _variables(_draws(treated, rng), _draws(control, rng)),
        marginals=marginals,
        log_evidence=Estimate(float(one + other)),
    )


def _draws(risk: Prior, rng: np.random.Generator) -> Array:
    weights, a, b = parameters(risk)
    chosen = rng.choice(weights.size, RESAMPLED, p=weights)
    return np.clip(rng.beta(a[chosen], b[chosen]), _LOWEST, _HIGHEST)


def _variables(treated: Array, control: Array) -> dict[str, Array]:
    risks = {"risk_treatment": treated, "risk_control": control}
    return risks | {name: of(treated, control) for name, of in OF_RISKS.items()}


def _guard(_: Arms, fit: Fit) -> list[Check]:
    names = "risk_treatment", "risk_control"

    def log_density(draws: Mapping[str, Array]) -> Array:
        return np.sum([fit.posterior[name].logpdf(draws[name]) for name in names], axis=0)

    draws = fit.posterior.resample(POINTS, fit.settings.rng())
    inside = (_GUARD_EDGE + (1 - 2 * _GUARD_EDGE) * draws[name] for name in names)
    return same_model(fit, log_density, _variables(*inside))


CLOSED_FORM = FastPath("closed form", _solve, _guard)
