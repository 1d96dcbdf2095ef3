"""The second opinion: it confirms a right answer, exposes a wrong one, and says when it has none."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import clinbayes as cb
from clinbayes.engines.choice import Solved, solve
from clinbayes.engines.reference.guided import guided_metropolis
from clinbayes.engines.tensor.density import Density
from clinbayes.priors import Normal
from clinbayes.workflow.crosscheck import second_opinion


def statuses(checks, status):
    return [check.name for check in checks if check.status == status]


def drawn(**values):
    return Solved("first", cb.Posterior("Exact draws.", values))


def normals(size):
    with pm.Model() as model:
        pm.Normal("x", shape=size)
    return model


def standard(*shape):
    return np.random.default_rng(5).standard_normal((4, 2000, *shape))


def funnel():
    with pm.Model() as model:
        pm.Normal("x", 0, pm.math.exp(pm.Normal("v", 0, 1)), shape=20)
    return model


def test_a_regression_is_confirmed_without_compiling():
    rng = np.random.default_rng(1)
    with pm.Model() as model:
        log_odds = rng.normal(size=(200, 6)) @ pm.Normal("b", 0, 2, shape=6)
        pm.Bernoulli("y", logit_p=log_odds, observed=rng.random(200) < 0.4)
    density = Density(model)
    opinion = second_opinion(density, solve(density), ["b"], 1)
    assert (list(opinion.posteriors), opinion.missing) == (["importance sampling", "Metropolis"], "")
    assert "Metropolis agrees with importance sampling" in statuses(opinion.checks, "pass")
    assert {check.status for check in opinion.checks} == {"pass"}
    assert "native" not in vars(density)


def test_a_hundred_parameters_get_a_second_opinion():
    opinion = second_opinion(normals(100), drawn(x=standard(100)), ["x[0]", "x[99]"], 1)
    assert "Metropolis agrees with first" in statuses(opinion.checks, "pass")


@pytest.mark.parametrize(("shift", "stretch"), [(0.25, 1), (0, 0.75), (0, 1.4), (8, 0.2)])
def test_a_wrong_first_answer_is_exposed_and_does_not_bias_the_second(shift, stretch):
    x = standard(10)
    x[..., 3] = shift + stretch * x[..., 3]
    opinion = second_opinion(normals(10), drawn(x=x), ["x"], 1)
    assert statuses(opinion.checks, "fail") == ["Metropolis agrees with first"]
    found = opinion.posteriors["Metropolis"].probability("x[3]", below=-1)
    assert abs(found.value - stats.norm.cdf(-1)) < 4 * found.error


@pytest.mark.parametrize("neck", [-np.inf, -0.8])
def test_a_funnel_is_sampled_exactly_even_if_the_first_answer_misses_its_neck(neck):
    v = stats.truncnorm.rvs(neck, np.inf, size=(4, 2000), random_state=1)
    opinion = second_opinion(funnel(), drawn(v=v, x=np.exp(v)[..., None] * standard(20)), ["v"], 1)
    assert statuses(opinion.checks, "fail") == ([] if neck == -np.inf else ["Metropolis agrees with first"])
    for level in (0.025, 0.5, 0.975):
        found = opinion.posteriors["Metropolis"].probability("v", below=stats.norm.ppf(level))
        assert abs(found.value - level) < 4 * found.error


def test_a_seed_repeats_the_second_opinion():
    density, guide = Density(normals(3)), drawn(x=standard(3)).posterior
    first, again, other = (guided_metropolis(density, guide, seed).values["x"] for seed in (3, 3, 4))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_first_answer_in_closed_form_can_be_checked():
    with pm.Model() as model:
        pm.Binomial("y", 20, pm.Beta("p", 1, 1), observed=9)
    exact = Solved("closed form", cb.Posterior("", marginals={"p": cb.priors.Beta(10, 12)}))
    assert "Metropolis agrees with closed form" in statuses(second_opinion(model, exact, ["p"], 1).checks, "pass")


def pair(correlation):
    """A standard bivariate normal, exact draws from it, and its conditionals."""
    sd = np.sqrt(1 - correlation**2)
    with pm.Model() as model:
        pm.Normal("b", correlation * pm.Normal("a"), sd)
    a, noise = np.moveaxis(standard(2), 2, 0)
    conditionals = cb.Conditionals(
        {"a": lambda s: Normal(correlation * s["b"], sd), "b": lambda s: Normal(correlation * s["a"], sd)},
        lambda chains, rng: dict.fromkeys("ab", rng.normal(size=chains)),
    )
    return model, drawn(a=a, b=correlation * a + sd * noise), conditionals


def test_a_slow_gibbs_sampler_runs_longer():
    model, first, conditionals = pair(0.99)
    opinion = second_opinion(model, first, ["a"], 1, conditionals)
    assert list(opinion.posteriors) == ["first", "Gibbs"]
    assert "one step in" in opinion.posteriors["Gibbs"].method
    assert not statuses(opinion.checks, "fail")


def test_metropolis_takes_over_from_a_gibbs_sampler_that_never_converges():
    model, first, conditionals = pair(0.99999)
    opinion = second_opinion(model, first, ["a"], 1, conditionals)
    assert list(opinion.posteriors) == ["first", "Metropolis"]
    assert "Gibbs: R-hat" in statuses(opinion.checks, "skip")
    assert not statuses(opinion.checks, "fail")


def test_metropolis_takes_over_from_stale_conditionals():
    model, first, conditionals = pair(0.5)
    stale = replace(conditionals, laws={**conditionals.laws, "a": lambda s: Normal(0.4 * s["b"], 0.75**0.5)})
    opinion = second_opinion(model, first, ["a"], 1, stale)
    assert statuses(opinion.checks, "fail") == ["Gibbs: the conditional of a is the model's"]
    assert "Metropolis agrees with first" in statuses(opinion.checks, "pass")
    assert list(cb.run_engines(model, 1, stale, only=("integration", "Gibbs"))[0]) == ["integration", "Metropolis"]


def test_a_metropolis_sampler_that_cannot_mix_does_not_condemn_the_first_answer():
    with pm.Model() as model:  # two needles, between which no chain can move
        pm.Normal("y", abs(pm.Normal("x", 0, 10, shape=3, initval=np.ones(3))), 1e-3, observed=np.ones(3))
    opinion = second_opinion(model, drawn(x=np.sign(standard(3)) + 1e-3 * standard(3)[::-1]), ["x"], 1)
    assert list(opinion.posteriors) == ["first"]
    assert opinion.missing.startswith("There is no second opinion. The Metropolis sampler had not converged")
    assert {check.status for check in opinion.checks} == {"skip"}


def test_too_large_a_model_is_said_to_have_no_second_opinion():
    opinion = second_opinion(normals(200), drawn(x=standard(200)), ["x"], 1)
    assert opinion.missing.endswith("this model has 200.")
    assert {check.status for check in opinion.checks} == {"skip"}
