"""Each subject's level and slope given the population's parameters, and the curves that follow from them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from clinbayes.analyses.growth.data import Visits
from clinbayes.analyses.growth.model import CURVE, SPREADS
from clinbayes.core.arrays import Array
from clinbayes.core.posterior import Posterior
from clinbayes.priors import Normal

_CELLS = 2**15  # draws times subjects in one block, to bound memory


class SubjectLines:
    """The normal distribution of the subjects' lines, shaped (draw, subject), given draws of the ``population``.

    ``coordinates`` are those of 1, t, t² and the values, on each subject's own constant and line, and ``group`` is
    each subject's.
    """

    def __init__(self, coordinates: tuple[Array, Array], group: Array, population: Mapping[str, Array]) -> None:
        on_constant, on_line = coordinates
        coefficients = [population[name] for name in CURVE if name in population]
        curve = [each[:, group] if each.ndim > 1 else each[:, None] for each in coefficients]
        self.level, self.slope = curve[:2]
        level_sd, self.slope_sd, sigma, correlation = (population[name][:, None] for name in (*SPREADS, "correlation"))
        self.noise = sigma**2
        # In the population, a subject's level has this regression on their slope, and this variance about it.
        self.regression = correlation * level_sd / self.slope_sd
        self.level_variance = level_sd**2 * (1 - correlation**2)

        def departure(rows: Array) -> Array:
            """What each subject's data say, less what the mean curve does."""
            return rows[-1] - sum(coefficient * row for coefficient, row in zip(curve, rows, strict=False))

        self.count, self.mean_time, self.time_squares = (
            on_constant[0] ** 2,
            on_constant[1] / on_constant[0],
            on_line[1] ** 2,
        )
        self.mean_residual = departure(on_constant / on_constant[0])
        self.time_products = departure(on_line * on_line[1])

    def of_slope(self) -> Normal:
        """It weighs the population, the subject's own trend, and what their mean residual implies."""
        leverage = self.mean_time + self.regression  # of the slope on the mean residual
        weight = leverage / (self.level_variance + self.noise / self.count)
        precision = self.slope_sd**-2 + self.time_squares / self.noise + weight * leverage
        shift = (self.time_products / self.noise + weight * self.mean_residual) / precision
        return Normal(self.slope + shift, 1 / np.sqrt(precision))

    def of_level(self, slopes: Array) -> Normal:
        """Given the subjects' slopes, it weighs the population and the subject's own mean."""
        extra_slope = slopes - self.slope
        expected, seen = self.regression * extra_slope, self.mean_residual - self.mean_time * extra_slope
        information = self.count / self.noise
        variance = 1 / (1 / self.level_variance + information)
        return Normal(self.level + expected + information * variance * (seen - expected), np.sqrt(variance))


def coordinates_of(visits: Visits) -> tuple[Array, Array]:
    """What `SubjectLines` needs of the data."""
    return visits.project(np.vstack([visits.powers(visits.time), visits.value]))[:2]


def with_subjects(visits: Visits, posterior: Posterior, seed: int) -> Posterior:
    """Add draws of each subject's level and slope, and those of a new subject."""
    rng, coordinates = np.random.default_rng([seed, 2]), coordinates_of(visits)
    population = {name: draws.reshape(-1, *draws.shape[2:]) for name, draws in posterior.values.items()}
    shape, step = posterior.values["sigma"].shape, 1 + _CELLS // len(visits.names)

    def draw(normal: Normal) -> Array:
        return normal.mean + normal.sd * rng.standard_normal(normal.mean.shape)

    levels, slopes = np.empty((2, population["sigma"].size, len(visits.names)))
    for start in range(0, len(levels), step):
        block = slice(start, start + step)
        conditional = SubjectLines(
            coordinates, visits.group, {name: draws[block] for name, draws in population.items()}
        )
        slopes[block] = draw(conditional.of_slope())
        levels[block] = draw(conditional.of_level(slopes[block]))
    own = {"subject_level": levels.reshape(*shape, -1), "subject_slope": slopes.reshape(*shape, -1)}
    new = _new_subject(posterior.values, rng)
    dims = {**posterior.dims, **dict.fromkeys(own, ("subject",)), **dict.fromkeys(new, posterior.dims.get("level", ()))}
    return replace(posterior.derive(**new, **own), dims=dims, coords=visits.coords)


def _new_subject(values: Mapping[str, Array], rng: np.random.Generator) -> dict[str, Array]:
    """One for each group, if there are any."""
    shape = values["level"].shape
    level_sd, slope_sd, correlation = (
        values[name][..., None] if len(shape) > 2 else values[name] for name in ("level_sd", "slope_sd", "correlation")
    )
    level_score, independent = rng.standard_normal((2, *shape))
    slope_score = correlation * level_score + np.sqrt(1 - correlation**2) * independent
    return {
        "new_level": values["level"] + level_sd * level_score,
        "new_slope": values["slope"] + slope_sd * slope_score,
    }


def curves(visits: Visits, posterior: Posterior, whose: str, time: Any, which: Any = (0,)) -> Array:
    """Draws, on the first axis, of the curves of ``"subject"``, ``"new"`` or ``"population"`` at ``time``.

    ``which`` holds the places of the subjects or, for the other two, of the groups.
    """
    values, size = posterior.values, posterior.values["sigma"].size
    prefix = "" if whose == "population" else f"{whose}_"
    level, slope = (values[prefix + name].reshape(size, -1)[:, which] for name in ("level", "slope"))
    group = visits.group[which] if whose == "subject" else which
    curvature = values["curvature"].reshape(size, -1)[:, group] if "curvature" in values else 0
    _, t, squared = visits.powers(time)
    return level + slope * t + curvature * squared


def difference(visits: Visits, posterior: Posterior, time: Array, group: int) -> Array:
    """Draws of a group's mean curve less the control's."""
    own, control = (curves(visits, posterior, "population", time, [place]) for place in (group, visits.control))
    return own - control
