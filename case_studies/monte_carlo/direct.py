"""Integrals and direct samplers, each beside its known answer."""

from typing import Any

import numpy as np
from scipy import stats

import clinbayes as cb
from clinbayes import montecarlo as mc
from clinbayes.plots import Axis, Line, Panel, Plot, Points, Rule
from clinbayes.priors import Cauchy, Normal

SIZE = 1_000_000
KOLMOGOROV = 2.23  # the largest gap in cumulative probability, times √SIZE, passes this 1 time in 10,000
TARGET, ENVELOPE = Normal(0, 1), Cauchy(0, 1)  # of the accept-reject sampler

type Part = tuple[list[Any], list[cb.Check]]  # figures and tables, and the checks that go with them


def darts_figure(rng: np.random.Generator, darts: int = 1000) -> cb.Figure:
    """Points in a square, and the estimate of π as they fall."""
    x, y = rng.uniform(-1, 1, (2, darts))
    inside, thrown = x**2 + y**2 < 1, np.arange(1, darts + 1)
    square = Panel([Points(x[inside], y[inside], 5), Points(x[~inside], y[~inside], 8, "x", colour=1)])
    running = Panel([Rule(np.pi, vertical=False), Line(thrown, 4 * inside.cumsum() / thrown)], Axis("Points", log=True))
    return cb.Figure("pi", "Four times the share in the circle tends to π.", lambda: Plot([square, running], columns=2))


def variance_check(name: str, estimate: cb.Estimate, known: float) -> cb.Check:
    """The variance of one draw, whose relative error is near 1 / √SIZE."""
    return cb.Check.close(name, SIZE * estimate.error**2, known, 5 * known / SIZE**0.5)


def integrals(rng: np.random.Generator) -> Part:
    """Pi, and the integral of g(x) = x² from 0 to 1, which is G = 1/3 under a box of height M = 1."""
    pi = mc.pi(SIZE, rng)
    crude = mc.crude(np.square, SIZE, rng)
    hits = mc.hit_or_miss(np.square, 1, SIZE, rng)
    return [darts_figure(rng)], [
        cb.Check.close("π", pi.value, np.pi, 4 * pi.error),
        cb.Check.close("crude integral", crude.value, 1 / 3, 4 * crude.error),
        cb.Check.close("hit-or-miss integral", hits.value, 1 / 3, 4 * hits.error),
        variance_check("crude variance, ∫g² - G²", crude, 4 / 45),
        variance_check("hit-or-miss variance, G(M - G)", hits, 2 / 9),
    ]


def sampler_check(name: str, draws: Any, known: Any) -> cb.Check:
    """A sampler's largest error in cumulative probability."""
    quantiles = known.ppf(np.linspace(0.001, 0.999, 999))
    gaps = cb.Empirical(draws[None]).cdf(quantiles) - known.cdf(quantiles)
    return cb.Check.close(name, np.abs(gaps).max(), 0, KOLMOGOROV / SIZE**0.5)


def envelope_figure(height: float) -> cb.Figure:
    """The target under its envelope."""
    x = np.linspace(-5, 5, 300)
    target = Line(x, TARGET.pdf(x), label="Normal")
    envelope = Line(x, height * ENVELOPE.pdf(x), "dashed", colour=1, label="M × Cauchy")
    caption = "The best envelope just touches the target."
    return cb.Figure("envelope", caption, lambda: Plot([Panel([target, envelope])], height=2.6))


def direct(rng: np.random.Generator) -> Part:
    """Each sampler's largest error in cumulative probability, against Kolmogorov's bound at 1 in 10,000."""
    u = rng.random(SIZE)
    accepted, share = mc.accept_reject(TARGET, ENVELOPE, SIZE, rng)
    height = mc.best_envelope(TARGET, ENVELOPE)
    return [envelope_figure(height)], [
        sampler_check("congruential generator", mc.congruential(SIZE, int(rng.integers(1, 2**31 - 1))), stats.uniform),
        sampler_check("binomial from Bernoulli", mc.binomial(rng.random((SIZE, 10)), 0.3), stats.binom(10, 0.3)),
        sampler_check("Box-Muller", mc.box_muller(u, rng.random(SIZE))[0], stats.norm),
        sampler_check("exponential by inversion", mc.exponential(u, 0.78), stats.expon(scale=1 / 0.78)),
        sampler_check("Cauchy by inversion", mc.cauchy(rng.random(SIZE)), stats.cauchy),
        sampler_check("discrete by inversion", mc.discrete(rng.random(SIZE), [0.25, 0.5, 0.25]), stats.binom(2, 0.5)),
        sampler_check("normal by accept-reject", accepted, stats.norm),
        cb.Check.close("the best M, √(2π/e)", height, np.sqrt(2 * np.pi / np.e), 1e-9),
        cb.Check.close("share accepted, 1/M", share, 1 / height, 2 / SIZE**0.5),
    ]
