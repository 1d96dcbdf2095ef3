"""Graphs evaluated for many points at once give what each point gives alone."""

import numpy as np
import pytensor.tensor as pt
import pytest
from pytensor.tensor.blockwise import Blockwise

from clinbayes.analyses.ordinal import read
from clinbayes.analyses.ordinal.model import REFERENCE_PRIORS, model
from clinbayes.engines.tensor.compile import Batched
from clinbayes.engines.tensor.density import Density


def test_the_ordinal_density_matches_pymc_without_a_loop_over_the_points():
    data = read({"usual care": [30, 20, 50], "drug": [18, 17, 65]}, "1..3", "usual care")
    ordered = model(data, {"log_or": REFERENCE_PRIORS["weak"]})
    density, by_pymc = Density(ordered), ordered.compile_logp(mode="FAST_COMPILE")
    points = np.random.default_rng(0).normal(size=(5, 3))
    expected = [by_pymc({"hazard_logodds__": point[:2], "log_or": point[2:]}) for point in points]
    assert density(points) == pytest.approx(np.array(expected))

    batched = density._batched_logp.function
    steps = batched._function(batch=True).maker.fgraph.apply_nodes
    assert batched._batches
    assert not any(isinstance(step.op, Blockwise) for step in steps)


@pytest.mark.parametrize("lengths", [(3, 3, 3), (3, 1, 4)])
def test_an_array_may_take_its_length_from_the_point(lengths):
    point = pt.vector(shape=(2,))
    filled = pt.alloc(point[0], point[1].astype("int64"))
    values = np.array([0.5, 2.0, -1.0])
    (totals,) = Batched(point, [pt.cumsum(filled).sum()])(np.column_stack([values, lengths]))
    n = np.array(lengths)
    assert totals == pytest.approx(values * n * (n + 1) / 2)
