"""The toolbox and the approximations. The case study holds most of the known answers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clinbayes as cb
from case_studies import monte_carlo
from case_studies.monte_carlo.approximations import births
from case_studies.monte_carlo.markov import DOUDOU
from clinbayes import montecarlo as mc
from clinbayes.priors import Beta, Cauchy, Normal, Uniform


def test_the_case_study_matches_its_known_answers():
    report = monte_carlo.run()
    assert {check.status for check in report.checks} == {"pass"}
    medians = report.tables["surgical"].set_index(["quantity", "engine"])
    for engine in ("ADVI", "rejection ABC"):
        gaps = (medians.xs(engine, level=1)["median"] - medians.xs("NUTS", level=1)["median"]) / medians.xs(
            "NUTS", level=1
        ).sd
        assert gaps.abs().max() < 0.5
    # The mode of this hierarchy is far from its bulk, and the approximation must say so.
    assert not cb.normal_approximation(monte_carlo.model()).ok


def test_the_congruential_generator_gives_park_and_millers_check_value():
    assert round(mc.congruential(10_000)[-1] * (2**31 - 2)) == 1043618065


@given(st.integers(3, 2**32), st.data())
def test_jumping_ahead_equals_stepping(m, data):
    a, b, y = (data.draw(st.integers(1, m - 1)) for _ in range(3))
    found = mc.congruential(37, y, a, b, m)
    stepped = [(y := (a * y + b) % m) / (m - 1) for _ in range(37)]
    assert found.tolist() == stepped


def test_a_value_of_no_probability_is_never_drawn():
    assert mc.discrete(np.array([0, 0.5, 1]), [0, 0.5, 0, 0.5, 0]).tolist() == [1, 3, 3]


@pytest.mark.parametrize(
    ("target", "proposal", "bound"),
    [(Normal(0, 1), Cauchy(0, 1), 1.5), (Cauchy(0, 1), Normal(0, 1), 100), (Beta(2, 2), Uniform(0, 0.9), None)],
)
def test_an_envelope_that_does_not_cover_is_an_error(target, proposal, bound):
    with pytest.raises(cb.InputError, match="cover"):
        mc.accept_reject(target, proposal, 10, np.random.default_rng(1), bound)


def test_a_box_that_does_not_cover_is_an_error():
    with pytest.raises(cb.InputError, match="cover"):
        mc.hit_or_miss(np.exp, 2, 100, np.random.default_rng(1))


def test_markov_chains():
    doudou = mc.MarkovChain(DOUDOU)
    assert doudou.stationary() == pytest.approx([0.88398, 0.04420, 0.07182], abs=5e-6)
    assert (doudou.irreducible, doudou.recurrent_classes, doudou.period()) == (True, [[0, 1, 2]], 1)
    assert mc.MarkovChain(np.roll(np.eye(3), 1, axis=1)).period() == 3
    ruin = mc.MarkovChain([[1, 0, 0], [0.3, 0, 0.7], [0, 0, 1]])
    assert (ruin.irreducible, ruin.recurrent_classes, ruin.period(1)) == (False, [[0], [2]], 0)
    assert ruin.after(5, [0, 1, 0]) == pytest.approx([0.3, 0, 0.7])
    with pytest.raises(cb.InputError, match="of its own"):
        ruin.stationary()
    with pytest.raises(cb.InputError, match="sum to 1"):
        mc.MarkovChain([[0.5, 0.4], [0.5, 0.6]])


def test_abc_on_exact_matches_is_the_exact_posterior():
    import pymc as pm

    with pm.Model() as model:
        pm.Bernoulli("y", pm.Uniform("p"), observed=[1, 0, 0, 1, 0, 0, 0, 0])
    posterior = cb.abc(model, lambda data: data.sum(axis=1), simulations=100_000, draws=4000)
    found = posterior.probability("p", below=Beta(3, 7).ppf(0.3))
    assert posterior.ok
    assert abs(found.value - 0.3) < 4 * found.error


def test_abc_says_when_its_tolerance_is_too_loose():
    assert not cb.abc(births(), simulations=20_000).ok
