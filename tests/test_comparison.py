import arviz as az
import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import clinbayes as cb
from clinbayes.priors import Beta, Normal

Y = np.array([-0.3, 1.2, 0.4, 2.1, 0.9, -0.8, 1.5, 0.2])


def strata(law, size=8000):
    """Evenly spaced quantiles, as four chains of draws."""
    return np.random.default_rng(1).permutation(law.ppf((np.arange(size) + 0.5) / size)).reshape(4, -1)


def normal_mean(y=Y):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 10), 1, observed=y)
    law, _ = cb.normal_normal(Normal(0, 10), y.mean(), len(y) ** -0.5)
    return model, cb.Posterior("exact", {"mu": strata(law)}), law


@pytest.mark.parametrize("on_log_odds", [False, True])
def test_the_deviance_has_no_jacobian_and_is_plugged_in_at_the_mean_of_p(on_log_odds):
    draws = strata(Beta(4, 10))
    with pm.Model() as model:
        p = pm.Deterministic("p", pm.math.sigmoid(pm.Logistic("x"))) if on_log_odds else pm.Beta("p", 1, 1)
        pm.Binomial("y", 12, p, observed=3)
    found = cb.comparison.criteria(model, cb.Posterior("exact", {"p": draws, "x": np.log(draws / (1 - draws))}))
    # Closed forms, from the digamma function.
    assert (found.mean_deviance, found.p_d, found.dic) == pytest.approx((3.6145, 0.8287, 4.4432), abs=0.001)


def test_waic_and_loo_match_closed_forms_and_arviz():
    model, posterior, law = normal_mean()
    found = cb.comparison.criteria(model, posterior)
    p_waic = np.sum(law.sd**4 / 2 + law.sd**2 * (Y - law.mean) ** 2)
    fitted = stats.norm(law.mean, np.hypot(1, law.sd)).logpdf(Y).sum()
    assert (found.p_waic, found.waic) == pytest.approx((p_waic, -2 * (fitted - p_waic)), abs=0.005)
    rest, _ = cb.normal_normal(Normal(0, 10), (Y.sum() - Y) / 7, 7**-0.5)
    assert found.loo == pytest.approx(-2 * stats.norm(rest.mean, np.hypot(1, rest.sd)).logpdf(Y).sum(), abs=0.02)
    terms = stats.norm(posterior.values["mu"][..., None]).logpdf(Y)
    theirs = az.loo(az.from_dict({"posterior": posterior.values, "log_likelihood": {"y": terms}}), reff=1)
    assert (found.loo, found.p_loo, found.unreliable) == pytest.approx((-2 * theirs.elpd, theirs.p, 0), abs=1e-6)


def test_loo_is_flagged_for_lone_observations_and_exact_once_their_effects_are_integrated_out():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("effect", 0, 5, shape=8), 1, observed=Y)
    draws = cb.normal_normal(Normal(0, 5), Y, 1)[0].sample(np.random.default_rng(1), (4, 2000, 8))
    posterior = cb.Posterior("exact", {"effect": draws})
    naive = cb.comparison.criteria(model, posterior)
    assert naive.unreliable > 0
    assert "Pareto" in cb.comparison.criteria_table({"naive": naive}).caption
    found = cb.comparison.criteria(model, posterior, integrate_out="effect")
    assert (found.loo, found.unreliable) == pytest.approx((-2 * stats.norm(0, 26**0.5).logpdf(Y).sum(), 0), abs=1e-4)
    assert cb.comparison.replicate(model, posterior, new=["effect"])["y"].std() == pytest.approx(26**0.5, rel=0.02)


def test_what_cannot_be_compared_is_refused():
    (model, posterior, _), other = normal_mean(), normal_mean(Y + 1)[:2]
    both = {"one": cb.comparison.criteria(model, posterior), "other": cb.comparison.criteria(*other)}
    with pytest.raises(cb.InputError, match="different observations"):
        cb.comparison.criteria_table(both)
    with pytest.raises(cb.InputError, match="one element for each observation"):
        cb.comparison.criteria(model, posterior, integrate_out="mu")
    with pytest.raises(cb.InputError, match="not a free variable"):
        cb.comparison.replicate(model, posterior, new=["y"])


def test_a_predictive_check_matches_the_chi_squared_law():
    model, posterior, _ = normal_mean(1.5 * Y)
    rows = {row["quantity"]: row for row in cb.comparison.predictive_check(model, posterior).rows}
    assert rows["y: SD"]["p"] == pytest.approx(2 * stats.chi2(7).sf(8 * np.var(1.5 * Y)), abs=0.045)
    assert rows["y: mean"]["p"] > 0.9


@pytest.mark.parametrize("interval", ["eti", "hdi"])
def test_summaries_of_many_units_match_the_exact_law(interval):
    law = Beta(2, 9)
    (row,) = cb.comparison.summary_rows(strata(law)[..., None], cb.Settings(level=0.9, interval=interval))
    assert row == pytest.approx(law.summary(0.9, interval).row(), abs=3e-4)


@given(st.permutations(range(5)))
def test_ranks_follow_their_units_and_ignore_the_scale(order):
    draws = np.random.default_rng(1).normal(range(5), 1, (200, 5))
    rows = cb.comparison.rank_rows(draws)
    assert cb.comparison.rank_rows(np.exp(draws[:, order])) == [rows[i] for i in order]
    assert [row["rank_median"] for row in rows] == [1, 2, 3, 4, 5]
