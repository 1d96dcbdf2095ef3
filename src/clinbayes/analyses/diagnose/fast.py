"""Bayes' theorem, averaged over uncertain inputs in closed form and on a lattice."""

from collections.abc import Mapping

import numpy as np

from clinbayes.analyses.diagnose.data import NEGATIVE, POSITIVE, Person, Tally
from clinbayes.core.arrays import Array
from clinbayes.core.checks import Check
from clinbayes.core.distributions import Probability
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Settings
from clinbayes.priors.chances import priors_of
from clinbayes.workflow.fit import FastPath, Fit, Priors
from clinbayes.workflow.guard import POINTS, same_model

type Inputs = Mapping[str, Array]  # values of the pre-test probability, the sensitivity and the specificity

_REPLICATES, _POINTS = 8, 8192
_LATTICE = 1.2207440846057595 ** -np.arange(1, 4)  # steps that fill a cube evenly: powers of the root of x⁴ = x + 1


def expected_chances(person: Person, tally: Tally) -> tuple[float, float]:
    """The probability of these results and the disease, and of these results without it."""
    with_disease = person.pretest.mean * person.sensitivity.moment(tally.positive, tally.negative)
    without = (1 - person.pretest.mean) * person.specificity.moment(tally.negative, tally.positive)
    return with_disease, without


def disease_probability(person: Person, tally: Tally) -> Probability:
    """The probability of disease after these results."""
    with_disease, without = expected_chances(person, tally)
    return Probability(with_disease / (with_disease + without))


def _chances(inputs: Inputs, tally: Tally) -> tuple[Array, Array]:
    """The same as `expected_chances`, at each value of the inputs."""
    pretest, sensitivity, specificity = inputs["pretest"], inputs["sensitivity"], inputs["specificity"]
    with_disease = pretest * sensitivity**tally.positive * (1 - sensitivity) ** tally.negative
    without = (1 - pretest) * (1 - specificity) ** tally.positive * specificity**tally.negative
    return with_disease, without


def share_with_disease(inputs: Inputs, tally: Tally) -> Array:
    """Among people with these results, at each value of the inputs."""
    with_disease, without = _chances(inputs, tally)
    return with_disease / np.maximum(with_disease + without, 1e-308)


def predictive_values(inputs: Inputs, tally: Tally) -> dict[str, Array]:
    """The shares that describe all the people who are tested, at each value of the inputs."""
    return {
        "post_test": share_with_disease(inputs, tally),
        "ppv": share_with_disease(inputs, POSITIVE),
        "npv": 1 - share_with_disease(inputs, NEGATIVE),
    }


def _solve(person: Person, priors: Priors, settings: Settings) -> Posterior:
    """Each lattice point of the inputs appears with the disease and without it, weighted by the results' chance."""
    cube = (np.arange(_POINTS)[:, None] * _LATTICE + settings.rng().random((_REPLICATES, 1, 3))) % 1
    inputs = {
        name: np.clip(priors.get(name, chance).ppf(cube[..., axis]), 1e-300, 1)
        for axis, (name, chance) in enumerate(person.chances.items())
    }
    weights = np.hstack(_chances(inputs, person.tally))
    points = {name: np.tile(values, 2) for name, values in inputs.items()}
    points["disease"] = np.tile(np.repeat([1, 0], _POINTS), (_REPLICATES, 1))
    method = "Closed form" + (", with the intervals by numerical integration." if priors else ".")
    return Posterior(method, points, weights / weights.sum())


def inputs_before_the_results(person: Person, fit: Fit) -> Inputs:
    """The equally weighted lattice points of the inputs; one for each replicate if all are known exactly."""
    assert fit.posterior.weighted
    count = _POINTS if priors_of(**person.chances) else 1
    return {name: fit.posterior.weighted.points[name][:, :count] for name in person.chances}


def _guard(person: Person, fit: Fit) -> list[Check]:
    def log_density(draws: Inputs) -> Array:
        chance = np.where(draws["disease"], *_chances(draws, person.tally))
        return np.log(chance) + sum(prior.logpdf(draws[name]) for name, prior in fit.priors.items())

    draws = dict(fit.posterior.resample(POINTS, fit.settings.rng()))
    if all(expected_chances(person, person.tally)):  # compare both states, however improbable one is
        draws["disease"] = np.resize([0, 1], len(draws["disease"]))
    return same_model(fit, log_density, draws)


BAYES_THEOREM = FastPath("closed form", _solve, _guard)
