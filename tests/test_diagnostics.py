"""Diagnostics on fixed draws, against values from R's coda 0.19-4 on the same draws."""

import numpy as np
import pytest

import clinbayes as cb
from clinbayes import diagnostics


@pytest.fixture(scope="module")
def draws():
    """Four autoregressive chains with slightly different means, from integer arithmetic that any language repeats."""
    index = np.arange(2000).reshape(4, 500)
    x = (index * index * 7919 + index * 104729) % 10007 / 10007 - 0.5
    for step in range(1, 500):
        x[:, step] += 0.6 * x[:, step - 1]
    return x + 0.03 * np.arange(4)[:, None]


def test_geweke_and_autocorrelation_are_codas(draws):
    assert diagnostics.geweke(draws) == pytest.approx([-0.48488798, 0.28927092, -2.03946150, -1.07935243])
    assert diagnostics.autocorrelation(draws)[0, [1, 2, 5]] == pytest.approx([0.55694396, 0.25162203, 0.05566016])


def test_gelman_rubin_is_the_lectures_formula(draws):
    within, between = 0.125417988869512, 1.19482016352727  # by R's var
    assert diagnostics.gelman_rubin(draws) == pytest.approx((499 / 500 * within + between / 500) / within)


def test_the_table_is_near_coda_whose_estimators_differ(draws):
    (row,) = diagnostics.diagnostics_table(cb.Posterior("", {"x": draws})).rows
    assert row["ess_bulk"] == pytest.approx(590.18, rel=0.1)
    assert row["mcse"] == pytest.approx(0.014727, rel=0.05)
    assert row["rhat"] == pytest.approx(1.0110, abs=0.005)


def test_burn_in_and_thinning_are_codas_window(draws):
    assert cb.Posterior("", {"x": draws}).thinned(burn_in=100, thin=5).summary("x").mean == pytest.approx(0.03187449)


def test_the_section_draws_the_classical_plots_with_codas_cross_correlation(draws):
    section = diagnostics.diagnostics_section(
        cb.Posterior("", {"a": draws[0].reshape(2, -1), "b": draws[1].reshape(2, -1)})
    )
    plots = {block.name: block.content() for block in section.blocks if isinstance(block, cb.Figure)}
    titles = {panel.title for plot in plots.values() for panel in plot.panels}
    assert {"a", "Density", "Autocorrelation", "Gelman-Rubin"} <= titles
    assert plots["cross_correlation"].panels[0].marks[0].z[0, 1] == pytest.approx(0.02104748)
