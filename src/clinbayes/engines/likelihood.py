"""The likelihood of one parameter, computed once and then combined with any number of priors."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Distribution, Estimate, Grid
from clinbayes.core.posterior import Posterior
from clinbayes.priors import Normal, Prior

_TOLERANCE = 2e-4  # on any cumulative probability


@dataclass(frozen=True, eq=False)
class Likelihood:
    """A log likelihood, and roughly where it peaks (``centre``) and how wide it is (``scale``)."""

    log: Callable[[Array], Array]
    centre: float
    scale: float

    @classmethod
    def normal(cls, estimate: float, se: float) -> "Likelihood":
        """That of an estimate with a known standard error."""
        return cls(Normal(estimate, se).logpdf, estimate, se)

    def update(self, prior: Prior) -> Grid:
        """The posterior under any prior. Its ``log_integral`` is the log evidence."""
        parts = getattr(prior, "components", [prior])
        quantiles = [part.ppf(np.r_[0, ndtr(np.linspace(-8, 8, 321)), 1]) for part in parts]
        edges = [_near(bound, part) for part in parts for bound in part.support if np.isfinite(bound)]
        nodes = np.concatenate([*quantiles, *edges, [0], self.centre + self.scale * np.sinh(np.linspace(-9, 9, 601))])
        return Grid.fit(lambda x: prior.logpdf(x) + self.log(x), nodes[np.abs(nodes) < 1e100])

    def sweep(self, means: Array, sds: Array, below: float) -> Array:
        """P(parameter < below) under each normal prior, shaped (sd, mean), by reweighting one set of cells."""
        reach = max(np.abs(means - below).max(), abs(self.centre - below)) + 8 * sds.max()
        finest = min(sds.min(), self.scale)
        # Cells are finest at the threshold, where the answer is decided, and widen away from it.
        side = finest * np.sinh(np.arange(0, np.arcsinh(reach / finest) + 0.02, 0.02))
        edges = below + np.r_[-side[:0:-1], side]
        x = (edges[1:] + edges[:-1]) / 2
        cells = self.log(x) + np.log(np.diff(edges))
        rows = []
        for sd in sds:
            log_mass = cells - 0.5 * ((x - means[:, None]) / sd) ** 2
            mass = np.exp(np.maximum(log_mass - log_mass.max(axis=1, keepdims=True), -100))
            rows.append(mass[:, x < below].sum(axis=1) / mass.sum(axis=1))
        return np.array(rows)


def on_grid(marginals: Mapping[str, Distribution], grid: Grid) -> Posterior:
    """The posterior whose ``marginals`` all follow from one grid, with that grid's check and evidence."""
    return Posterior(
        f"Numerical integration over {grid.x.size:,} nodes.",
        marginals=marginals,
        checks=(Check.close("integration error", grid.error, 0, _TOLERANCE, "The change on halving the nodes."),),
        log_evidence=Estimate(grid.log_integral, grid.error),
    )


def _near(bound: float, prior: Prior) -> Array:
    """Nodes either side of a bound, where the density jumps; and ever closer to it, in case it is infinite there."""
    approach = (prior.ppf(0.5) - bound) * np.geomspace(1e-100, 1, 4000 if prior.logpdf(bound) == np.inf else 0)
    return np.r_[bound + approach, bound - 1e-100, np.nextafter(bound, [-np.inf, np.inf]) if bound else 1e-100]
