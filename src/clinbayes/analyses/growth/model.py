"""The linear mixed model, with everything that is normal integrated out.

NUTS then samples four numbers whatever the size of the data: three sds and a correlation. With no funnel left, it
copes with few subjects or no spread. The population's curve and the subjects' lines are drawn exactly afterwards.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from clinbayes.analyses.growth.data import Visits
from clinbayes.core.arrays import Array
from clinbayes.core.posterior import Posterior
from clinbayes.priors import HalfT, Normal
from clinbayes.workflow.comparison.sensitivity import Priors

CURVE, SPREADS = ("level", "slope", "curvature"), ("level_sd", "slope_sd", "sigma")

_MANY = 2000  # subjects; beyond it, half the draws are kept, to bound memory


def default_priors(visits: Visits) -> Priors:
    """Scaled by the sd of the values and of the times within subjects, so that units and origins do not matter."""
    spread, step = float(visits.value.std()), float(visits.offsets.std())
    return {
        "level": Normal(float(visits.value.mean()), 2.5 * spread),
        "slope": Normal(0, 2.5 * spread / step),
        "curvature": Normal(0, 2.5 * spread / step**2),
        "level_sd": HalfT(3, spread),
        "slope_sd": HalfT(3, spread / step),
        "sigma": HalfT(3, spread),
    }


def model(visits: Visits, priors: Priors) -> Any:
    """Each subject's level and slope are bivariate normal about the population's."""
    import pymc as pm

    with pm.Model(coords={"subject": visits.names}) as curves:
        level_sd, slope_sd, sigma = (priors[name].to_pymc(name) for name in SPREADS)
        correlation = 2 * pm.Beta("agreement", 2, 2) - 1  # the LKJ(2) prior
        level, slope = priors["level"].to_pymc("level"), priors["slope"].to_pymc("slope")
        curvature = priors["curvature"].to_pymc("curvature") if "curvature" in priors else 0
        own_level = pm.Normal("subject_level", level, level_sd, dims="subject")
        lean = correlation * slope_sd * (own_level - level) / level_sd
        own_slope = pm.Normal("subject_slope", slope + lean, slope_sd * (1 - correlation**2) ** 0.5, dims="subject")
        time = visits.time - visits.centre
        mean = own_level[visits.subject] + own_slope[visits.subject] * time + curvature * time**2
        pm.Normal("value", mean, sigma, observed=visits.value)
    return curves


def marginal_model(visits: Visits, priors: Priors) -> Any:
    """The same posterior of the sds and the correlation as `model`, from a few sums for each subject.

    The columns are 1, t, t squared (zero for a line) and the values less their mean. ``products`` holds their
    cross-products weighted by the inverse covariance, with the curve's priors as three more observations.
    """
    import pymc as pm
    import pytensor.tensor as pt

    columns = np.r_[visits.powers(visits.time), [visits.value - visits.value.mean()]]
    columns[2] *= "curvature" in priors
    first, second, rest = visits.project(columns)
    normals: list[Any] = [priors.get(name, Normal(0, 1)) for name in CURVE]
    means, sds = np.array([(prior.mean, prior.sd) for prior in normals]).T
    pseudo = np.c_[np.eye(3), means - [visits.value.mean(), 0, 0]] / sds[:, None]

    def products(rows: Any) -> Any:
        return rows @ rows.T

    with pm.Model() as marginal:
        level_sd, slope_sd, sigma = _spreads(visits, priors)
        correlation = pm.Deterministic("correlation", 2 * pm.Beta("agreement", 2, 2) - 1)
        first, second = pm.Data("first", first), pm.Data("second", second)
        # A subject's two coordinates have covariance M M' + sigma^2 I, with M = [[a, b], [c, d]].
        lean, free = slope_sd * correlation, slope_sd * pt.sqrt(1 - correlation**2)
        a, b, c, d = first[0] * level_sd + first[1] * lean, first[1] * free, second[1] * lean, second[1] * free
        top = a**2 + b**2 + sigma**2
        determinant = (first[0] * level_sd * d) ** 2 + sigma**2 * (top + c**2 + d**2)
        weighted = products(first / pt.sqrt(top))
        weighted += products((second - (a * c + b * d) / top * first) * pt.sqrt(top / determinant))
        weighted += pm.Data("within", rest @ rest.T) / sigma**2 + pm.Data("prior", pseudo.T @ pseudo)
        left = pm.Deterministic("products", pt.specify_shape(weighted, (4, 4)))
        spare = pm.Data("spare", len(visits.time) - 2.0 * len(visits.names))
        deviance = pt.log(determinant).sum() + 2 * spare * pt.log(sigma)
        for i in range(len(CURVE)):  # Gaussian elimination integrates out one coefficient at a time.
            row = left[i]
            deviance += pt.log(row[i])
            left -= row[:, None] * row / row[i]
        pm.Potential("likelihood", -(deviance + left[3, 3]) / 2)
    return marginal


def _spreads(visits: Visits, priors: Priors) -> list[Any]:
    """The three sds under their priors.

    With two times for each subject, the data fix only the sum of a variance between subjects and the noise's.
    The posterior then lies along an arc, which polar coordinates straighten.
    """
    import pymc as pm

    if not visits.confounded:
        return [priors[name].to_pymc(name) for name in SPREADS]
    lengths = np.sqrt([visits.counts, visits.by_subject(visits.offsets**2)])
    coordinates = visits.project(visits.value)[:2]
    # The arc ends where the smaller of the two sums is all noise.
    sums = [np.var(c[n > 0] / n[n > 0]) * np.mean(n**2) for c, n in zip(coordinates, lengths, strict=True)]
    near = int(np.argmin(sums))
    radius = pm.Data("scale", visits.value.std()) * pm.HalfFlat("radius")
    angle = pm.Uniform("angle", 0, np.pi / 2)
    polar = {
        SPREADS[near]: radius * pm.math.cos(angle) / pm.Data("length", np.sqrt(np.mean(lengths[near] ** 2))),
        "sigma": radius * pm.math.sin(angle),
    }
    pm.Potential("polar", pm.math.log(radius) + sum(pm.logp(priors[k].to_pymc(), sd) for k, sd in polar.items()))
    return [pm.Deterministic(k, polar[k]) if k in polar else priors[k].to_pymc(k) for k in SPREADS]


def fit(visits: Visits, priors: Priors, seed: int) -> Posterior:
    """The posterior of the population's parameters. The curve is quadratic if there is a prior for its curvature."""
    from clinbayes.engines.nuts import sample

    draws, accept = 2000 if len(visits.names) <= _MANY else 1000, 0.95 if visits.confounded else 0.85
    posterior = sample(marginal_model(visits, priors), seed=seed, draws=draws, target_accept=accept)
    products = posterior.values["products"]
    factor = np.linalg.cholesky(products[..., :3, :3])
    noise = np.random.default_rng([seed, 1]).standard_normal((*products.shape[:2], 3, 1))
    curve = np.linalg.solve(factor.mT, np.linalg.solve(factor, products[..., :3, 3:]) + noise)[..., 0]
    curve[..., 0] += visits.value.mean()
    values = {name: curve[..., i] for i, name in enumerate(CURVE) if name in priors}
    return replace(posterior, values=values | {name: posterior.values[name] for name in (*SPREADS, "correlation")})


def with_subjects(visits: Visits, posterior: Posterior, seed: int) -> Posterior:
    """Add each subject's level and slope, from their normal law given the rest, and those of a new subject."""
    rng = np.random.default_rng([seed, 2])
    values = posterior.values
    first, second, _ = visits.project(np.r_[visits.powers(visits.time), [visits.value]])
    # The new subject is one more, with no data.
    first, second = np.pad(first, [(0, 0), (0, 1)]), np.pad(second, [(0, 0), (0, 1)])
    shape = values["sigma"].shape
    levels, slopes = np.empty((2, *shape, first.shape[1]))
    for chain, start in np.ndindex(shape[0], -(-shape[1] // 100)):
        block = chain, slice(100 * start, 100 * start + 100)
        v = {name: draws[block][:, None] for name, draws in values.items()}
        lean, free = v["slope_sd"] * v["correlation"], v["slope_sd"] * np.sqrt(1 - v["correlation"] ** 2)
        curve = np.hstack([-v.get(name, 0 * lean) for name in CURVE] + [np.ones_like(lean)]) / v["sigma"]
        a, b, c, d = (
            entry / v["sigma"]
            for entry in (
                first[0] * v["level_sd"] + first[1] * lean,
                first[1] * free,
                second[1] * lean,
                second[1] * free,
            )
        )
        # Two standard normal scores have precision I + M'M, with M as in `marginal_model` but over sigma.
        one, two = curve @ first, curve @ second
        top, cross = 1 + a**2 + c**2, a * b + c * d
        bottom = (top + b**2 + d**2 + (a * d - b * c) ** 2) / top
        pull = a * one + c * two
        z2 = (b * one + d * two - cross / top * pull) / bottom + rng.standard_normal(a.shape) / np.sqrt(bottom)
        z1 = (pull - cross * z2) / top + rng.standard_normal(a.shape) / np.sqrt(top)
        levels[block], slopes[block] = v["level"] + v["level_sd"] * z1, v["slope"] + lean * z1 + free * z2
    own = {"subject_level": levels[..., :-1], "subject_slope": slopes[..., :-1]}
    posterior = posterior.derive(new_level=levels[..., -1], new_slope=slopes[..., -1], **own)
    return replace(posterior, dims=dict.fromkeys(own, ("subject",)), coords={"subject": visits.names})


def curves(visits: Visits, posterior: Posterior, whose: str, time: Any, subject: Any = slice(None)) -> Array:
    """Draws, on the first axis, of the curves of ``"subject"``, ``"new"`` or ``"population"`` at ``time``."""
    values, size = posterior.values, posterior.values["sigma"].size
    prefix = "" if whose == "population" else f"{whose}_"
    level, slope = (values[prefix + name].reshape(size, -1)[:, subject] for name in CURVE[:2])
    _, t, squared = visits.powers(time)
    return level + slope * t + (values["curvature"].reshape(size, 1) * squared if "curvature" in values else 0)
