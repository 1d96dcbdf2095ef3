"""DIC, WAIC and leave-one-out cross-validation (LOO), all on the deviance scale.

Spiegelhalter et al. (2002), JRSS B 64:583; Vehtari, Gelman and Gabry (2017), Statistics and Computing 27:1413.
"""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import logsumexp

from clinbayes.core.arrays import Array
from clinbayes.core.errors import InputError
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import SEED
from clinbayes.engines.reference.gibbs import State
from clinbayes.engines.weights import MAX_PARETO_K
from clinbayes.reports.report import Row, Table

_INTEGRATED_DRAWS = 2000


@dataclass(frozen=True)
class Criteria:
    """Smaller is better. ``unreliable`` counts the observations whose Pareto k is above 0.7.

    DIC and p_D are NaN if the model has a discrete free variable, whose mean is not a value it can take.
    """

    mean_deviance: float
    p_d: float
    dic: float
    p_waic: float
    waic: float
    p_loo: float
    loo: float
    unreliable: int
    pointwise_loo: Array = field(repr=False)
    observed: Array = field(repr=False)


def criteria(
    model: Any, posterior: Posterior, *, integrate_out: str | None = None, draws: int = 8000, seed: int = SEED
) -> Criteria:
    """DIC, WAIC and LOO of a PyMC model, from any engine's posterior.

    The deviance is -2 log likelihood, with its constants and with no prior or Jacobian. p_D plugs in the posterior
    means of the named variables nearest to the likelihood: if ``p`` is a Deterministic, the mean of ``p``.

    Parameters
    ----------
    integrate_out
        A free variable with one element for each observation, such as each hospital's own effect. Leaving out
        the only observation of such an effect defeats importance sampling, so LOO first integrates over it.
    """
    from arviz_stats.base import array_stats

    from clinbayes.engines.tensor.density import Density
    from clinbayes.engines.tensor.stated import observations

    density = Density.of(model)
    if not density.model.observed_RVs or density.model.potentials:
        raise InputError("DIC, WAIC and LOO need a likelihood made of observed variables, with no Potential.")
    points = density.unconstrain(posterior.resample(draws, np.random.default_rng(seed)))
    terms = _log_likelihood(density, density.factors(points))
    mean_deviance = -2 * terms.sum(axis=1).mean()
    p_d = mean_deviance + 2 * _at_means(density, density.variables(points))
    fitted, p_waic = (logsumexp(terms, axis=0) - np.log(draws)).sum(), terms.var(axis=0, ddof=1).sum()
    if integrate_out:
        terms = _integrated(density, points[:_INTEGRATED_DRAWS], integrate_out)
    # Where the largest weights are all equal, as under a discrete variable, there is no tail to smooth.
    loo, pareto_k = np.log(len(terms)) - logsumexp(-terms, axis=0), np.zeros(terms.shape[1])
    varies = np.ptp(np.sort(terms, axis=0)[: int(min(len(terms) / 5, 3 * len(terms) ** 0.5))], axis=0) > 1e-9
    if varies.any():
        with warnings.catch_warnings(action="ignore"):  # of large k, which the table reports
            loo[varies], pareto_k[varies], _ = array_stats.loo(terms.T[varies, None])
    return Criteria(
        mean_deviance=float(mean_deviance),
        p_d=float(p_d),
        dic=float(mean_deviance + p_d),
        p_waic=float(p_waic),
        waic=float(-2 * (fitted - p_waic)),
        p_loo=float(fitted - loo.sum()),
        loo=float(-2 * loo.sum()),
        unreliable=int(np.sum(~(pareto_k <= MAX_PARETO_K))),
        pointwise_loo=-2 * loo,
        observed=np.concatenate([values.ravel() for values in observations(density.model).values()]),
    )


def criteria_table(models: Mapping[str, Criteria], name: str = "comparison") -> Table:
    """Models of the same observations side by side, with each one's distance from the best by LOO."""
    best = min(models.values(), key=lambda each: each.loo)
    rows = []
    for label, each in models.items():
        if not np.array_equal(each.observed, best.observed):
            raise InputError("These models are of different observations, so their criteria cannot be compared.")
        gaps = each.pointwise_loo - best.pointwise_loo
        numbers = {key: value for key, value in vars(each).items() if np.isscalar(value)}
        error = np.sqrt(gaps.size * gaps.var()) if gaps.size > 1 else np.nan
        rows.append({"model": label, **numbers, "loo_difference": gaps.sum(), "loo_difference_se": error})

    def tenths(key: str) -> Callable[[Row], str]:
        return lambda row: f"{row[key]:z.1f}".replace("nan", "–")

    headings = {"Mean deviance": "mean_deviance", "p_D": "p_d", "DIC": "dic", "p_WAIC": "p_waic", "WAIC": "waic"}
    headings |= {"LOO": "loo", "LOO above best": "loo_difference", "Its SE": "loo_difference_se"}
    caption = "On the deviance scale: smaller is better, and a difference under two standard errors (SE) is weak."
    columns: dict[str, Any] = {"Model": "model"} | {heading: tenths(key) for heading, key in headings.items()}
    if any(row["unreliable"] for row in rows):
        caption += f" LOO is too optimistic for an observation whose Pareto k is above {MAX_PARETO_K}."
        columns[f"k > {MAX_PARETO_K}"] = "unreliable"
    return Table(name, caption, rows, columns)


def _log_likelihood(density: Any, factors: State) -> Array:
    """Shaped (point, observation)."""
    return np.hstack([factors[rv.name].reshape(len(factors[rv.name]), -1) for rv in density.model.observed_RVs])


def _at_means(density: Any, values: State) -> float:
    """The log likelihood with every named variable at its mean; those nearest to the data hide the rest."""
    import pymc as pm

    if density.discrete:
        return np.nan
    fixed = pm.do(density.model, {name: draws.mean(axis=0) for name, draws in values.items() if draws.dtype == float})
    return float(fixed.observedlogp.eval(mode="FAST_COMPILE"))


def _integrated(density: Any, points: Array, name: str) -> Array:
    """Each observation's log likelihood with its own effect integrated out, by the trapezoid rule."""
    values, factors = density.variables(points), density.factors(points[:1])
    free = [rv.name for rv in density.model.free_RVs]
    if name not in free or factors[name].size != _log_likelihood(density, factors).size:
        raise InputError(f"integrate_out must name a free variable with one element for each observation: {name!r}.")
    # The effect's own coordinates are those that move when it alone changes.
    own = np.ptp(density.unconstrain(values | {name: values[name][::-1]}) - points, axis=0) > 1e-6
    centre, spread = points[:, own].mean(axis=0), points[:, own].std(axis=0)

    def placed(at: Array, t: float) -> Array:
        moved = at.copy()
        moved[:, own] = centre + spread * np.sinh(t)
        return moved

    nodes, step = np.linspace(-3.5, 3.5, 57, retstep=True)
    total = np.full((len(points), own.sum()), -np.inf)
    for t in nodes:
        factors = density.factors(placed(points, t))
        above, below = (density.variables(placed(points[:1], t + h))[name].ravel() for h in (1e-4, -1e-4))
        with np.errstate(divide="ignore", invalid="ignore"):
            width = np.log(np.abs(above - below) / 2e-4 * step)
            heights = factors[name].reshape(total.shape) + _log_likelihood(density, factors) + width
        total = np.logaddexp(total, np.where(heights < np.inf, heights, -np.inf))
    return total
