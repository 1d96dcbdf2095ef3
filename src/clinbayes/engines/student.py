"""The multivariate t distribution, as a proposal shaped like a posterior."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaln

from clinbayes.core.arrays import Array


@dataclass(frozen=True)
class Student:
    """Points ``centre + frame @ scores``, where the scores are spherical.

    SciPy's own takes a covariance, and calls that of unscaled covariates singular.
    """

    centre: Array
    frame: Array

    @property
    def df(self) -> int:
        """Degrees of freedom. They grow with the dimension, which keeps about 80% efficiency on a normal target."""
        return 4 + len(self.centre)

    def place(self, scores: Array) -> Array:
        """The points with these scores."""
        return self.centre + scores @ self.frame.T

    def scores(self, points: Array) -> Array:
        """The inverse of `place`."""
        return (points - self.centre) @ np.linalg.inv(self.frame).T

    def draw_scores(self, count: int, rng: np.random.Generator) -> Array:
        """Random scores."""
        return rng.standard_normal((count, len(self.centre))) / np.sqrt(rng.chisquare(self.df, (count, 1)) / self.df)

    def logpdf(self, scores: Array) -> Array:
        """The log density at the points with these scores."""
        size, df = len(self.centre), self.df
        constant = gammaln((df + size) / 2) - gammaln(df / 2) - size / 2 * np.log(df * np.pi)
        kernel = -(df + size) / 2 * np.log1p(np.sum(scores**2, axis=-1) / df)
        return constant + kernel - np.linalg.slogdet(self.frame)[1]

    @classmethod
    def fit(cls, points: Array) -> Self:
        """Fit to points shaped (point, parameter) by a few EM steps, so that a heavy tail does not set the scale."""
        size = points.shape[1]
        fitted = cls(points.mean(axis=0), np.diag(np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), 1)))
        weights = np.ones(len(points))
        for _ in range(4):
            centre = np.average(points, axis=0, weights=weights)
            scores = cls(centre, fitted.frame).scores(points)
            scatter = (weights * scores.T) @ scores / weights.sum() + 1e-10 * np.eye(size)
            fitted = cls(centre, fitted.frame @ np.linalg.cholesky(scatter))
            weights = 1 / (fitted.df + np.sum(fitted.scores(points) ** 2, axis=1))
        return fitted
