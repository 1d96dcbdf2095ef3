"""The posterior in three steps: four free numbers by importance sampling, then the curve and the subjects exactly.

With everything that is normal integrated out no funnel is left, so few subjects or no spread are no trouble.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from clinbayes.analyses.growth.data import Visits
from clinbayes.analyses.growth.marginal import Sums, log_likelihood, marginal_model, sums_by_group, weighted_products
from clinbayes.analyses.growth.model import CURVE, SPREADS
from clinbayes.analyses.growth.subjects import SubjectLines, coordinates_of
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.machine import one_thread
from clinbayes.core.points import stratified
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.engines import weights
from clinbayes.engines.laplace import MIN_EFFECTIVE_DRAWS
from clinbayes.engines.proposals import Elliptical
from clinbayes.engines.tensor.density import Density
from clinbayes.priors import Beta
from clinbayes.workflow.fit import FastPath, Fit, Priors
from clinbayes.workflow.guard import same_model

_CHAINS, _DRAWS = 4, 2000
_MANY = 2000  # subjects; beyond it, half the draws are kept, to bound memory
_BATCH, _MOST_BATCHES = 2**14, 4  # of weighted points
_CELLS = 2**17  # points times subjects in one block


class _MarginalDensity(Density):
    """The marginal model's density, with its likelihood in plain NumPy, which is several times faster."""

    def __init__(self, visits: Visits, priors: Priors) -> None:
        model = marginal_model(visits, priors)
        super().__init__(model, [term for term in (*model.free_RVs, *model.potentials) if term.name != "likelihood"])
        self.sums, self._step = sums_by_group(visits, priors), 1 + _CELLS // max(len(visits.names), 64)

    def blocks(self, spreads: Mapping[str, Array]) -> list[dict[str, Array]]:
        """Flattened draws in blocks that are small enough for the processor's cache."""
        starts = range(0, spreads["sigma"].size, self._step)
        return [{name: each.ravel()[start : start + self._step] for name, each in spreads.items()} for start in starts]

    @np.errstate(all="ignore")
    def __call__(self, points: Array) -> Array:
        blocks = self.blocks(self.variables(points))
        likelihood = np.concatenate([sum(log_likelihood(sums, block) for sums in self.sums) for block in blocks])
        total = super().__call__(points) + likelihood.reshape(points.shape[:-1])
        return np.where(total < np.inf, total, -np.inf)


@one_thread()
def population(visits: Visits, priors: Priors, settings: Settings) -> Posterior:
    """The posterior of the population's parameters. The curve is quadratic if there is a prior for its curvature."""
    density, rng = _MarginalDensity(visits, priors), settings.rng()
    draws = _DRAWS if len(visits.names) <= _MANY else _DRAWS // 2
    posterior = _importance(density, draws, rng)
    if not posterior.ok:
        from clinbayes.engines.nuts import sample

        posterior = sample(density.model, seed=settings.seed, draws=draws, target_accept=0.95)
    spreads = {name: posterior.values[name] for name in (*SPREADS, "correlation", "agreement")}
    blocks = density.blocks(spreads)
    curves = np.stack([np.vstack([_draw_curve(sums, block, rng) for block in blocks]) for sums in density.sums], -1)
    shape = (_CHAINS, -1, len(visits.groups)) if visits.groups else (_CHAINS, -1)
    values = {name: curves[:, i].reshape(shape) for i, name in enumerate(CURVE) if name in priors}
    method = f"{posterior.method} The curve and the subjects' lines are drawn exactly, given the SDs and correlation."
    posterior = replace(posterior, method=method, values=values | spreads)
    return _with_differences(visits, posterior) if visits.groups else posterior


def _with_differences(visits: Visits, posterior: Posterior) -> Posterior:
    """Label the groups' coefficients, and add each one less the control's."""
    curve = {name: posterior.values[name] for name in CURVE if name in posterior.values}
    differences = {
        f"{name}_difference": each[..., visits.compared] - each[..., [visits.control]] for name, each in curve.items()
    }
    dims = dict.fromkeys(curve, ("group",)) | dict.fromkeys(differences, ("compared",))
    return replace(posterior.derive(**differences), dims=dims, coords=visits.coords)


def _importance(density: Density, draws: int, rng: np.random.Generator) -> Posterior:
    """The proposal has heavy tails, because the log of an sd that may be near 0 has one too."""
    proposal = Elliptical.fit(density, rng)

    def batch(_: float = 0) -> weights.Sample:
        points, log_proposal = proposal.place(rng.random((_BATCH, density.size)))
        return points, density(points) - log_proposal

    points, log_weights = weights.extended(batch(), batch, MIN_EFFECTIVE_DRAWS, _MOST_BATCHES * _BATCH)
    # Repeats of a point stay side by side, as in a Markov chain, so that Monte Carlo errors allow for them.
    chosen = np.sort(stratified(softmax(log_weights), _CHAINS * draws, rng)).reshape(_CHAINS, draws)
    check = weights.size_check(log_weights, MIN_EFFECTIVE_DRAWS, "")
    return density.posterior(f"Importance sampling: {weights.described(log_weights)}.", points[chosen], checks=(check,))


def _curve_given(sums: Sums, spreads: Mapping[str, Array]) -> tuple[Array, Array]:
    """The mean of the curve's coefficients, and an upper triangular root of their precision."""
    products, _ = weighted_products(sums, spreads)
    lower = np.linalg.cholesky(products[:, :-1, :-1])
    shift = np.linalg.solve(lower.mT, np.linalg.solve(lower, products[:, :-1, -1:]))
    return sums.rough + shift[..., 0], lower.mT


def _draw_curve(sums: Sums, spreads: Mapping[str, Array], rng: np.random.Generator) -> Array:
    mean, root = _curve_given(sums, spreads)
    return mean + np.linalg.solve(root, rng.standard_normal((*mean.shape, 1)))[..., 0]


def log_density(visits: Visits, priors: Priors, draws: Mapping[str, Array]) -> Array:
    """The joint log density that the three steps draw from, up to a constant."""
    total = sum(priors[name].logpdf(draws[name]) for name in SPREADS) + Beta(2, 2).logpdf(draws["agreement"])

    for place, sums in enumerate(sums_by_group(visits, priors)):
        mean, root = _curve_given(sums, draws)
        own = {name: draws[name].reshape(len(mean), -1)[:, place] for name in CURVE if name in priors}
        curve = np.stack([own.get(name, mean[:, i]) for i, name in enumerate(CURVE)], axis=1)
        scores = (root @ (curve - mean)[..., None])[..., 0]
        of_curve = np.log(np.linalg.diagonal(root)).sum(axis=1) - (scores**2).sum(axis=1) / 2
        total += log_likelihood(sums, draws) + of_curve

    conditional = SubjectLines(coordinates_of(visits), visits.group, draws)
    levels, slopes = draws["subject_level"], draws["subject_slope"]
    of_subjects = conditional.of_slope().logpdf(slopes) + conditional.of_level(slopes).logpdf(levels)
    return total + of_subjects.sum(axis=1)


def _guard(visits: Visits, fit: Fit) -> list[Check]:
    return same_model(fit, lambda draws: log_density(visits, fit.priors, draws))


MARGINAL = FastPath("marginal fit", population, _guard, uses_pymc=True)
