"""A column of one quantity has one number of decimals."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import clinbayes as cb
from clinbayes.core.decimals import intervals_alike, numbers_alike
from clinbayes.reports.render.cells import cells
from clinbayes.reports.report import number_cell


def test_intervals_take_the_decimals_of_most_estimates():
    written = intervals_alike([(0.671, 0.502, 0.874), (0.81, 0.663, 0.99), (1.94, 0.312, 12.34)])
    assert written == ["0.67 (0.50 to 0.87)", "0.81 (0.66 to 0.99)", "1.94 (0.31 to 12.34)"]


def test_a_ratio_is_not_rounded_to_zero_nor_a_narrow_interval_to_a_point():
    usual = [(0.671, 0.502, 0.874)] * 3
    *_, small, narrow = intervals_alike([*usual, (0.12, 0.0031, 0.7), (0.8512, 0.8471, 0.8556)])
    assert small == "0.12 (0.003 to 0.70)"
    assert narrow == "0.8512 (0.8471 to 0.8556)"


def test_a_table_writes_a_column_together_and_a_dash_for_nothing():
    rows = [{"x": x, "median": x, "lower": x and x / 2, "upper": x and x * 2} for x in (3.851, 0.766, None, 2.3)]
    table = cb.Table("rates", "", rows, {"Crude": number_cell("x"), "Estimate": cb.interval_cell()})
    crude, estimates = zip(*cells(table, rows), strict=True)
    assert crude == ("3.85", "0.77", "–", "2.30")
    assert estimates == ("3.85 (1.93 to 7.70)", "0.77 (0.38 to 1.53)", "–", "2.30 (1.15 to 4.60)")


@given(st.lists(st.floats(1e-6, 1e6), min_size=1, max_size=6))
def test_each_number_is_right_to_its_last_digit_and_none_vanishes(values):
    for value, text in zip(values, numbers_alike(values), strict=True):
        written = float(text.replace(",", ""))
        assert written > 0
        if "e" not in text:
            decimals = len(re.sub(r".*?(\.|$)", "", text, count=1))
            assert written == pytest.approx(value, abs=0.501 * 10**-decimals)
