"""Does the prior drive the answer, and did it expect these data?"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
from arviz_stats.base import array_stats

from clinbayes.core.arrays import Array
from clinbayes.core.points import Variables
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import SEED
from clinbayes.core.text import p_value
from clinbayes.engines.tensor.density import Density
from clinbayes.engines.tensor.simulate import Simulator
from clinbayes.engines.tensor.stated import likelihood_terms, observations, prior_terms, require_drawable
from clinbayes.reports.report import Table

_NUDGE = 1.01
_SENSITIVE = 0.05  # ArviZ's threshold


def power_scaling(
    model: pm.Model, posterior: Posterior, names: Sequence[str] = (), priors: Sequence[str] = (), seed: int = SEED
) -> Table:
    """How far each quantity moves when the prior, or the likelihood, is raised to a power near 1.

    Sensitivity to both suggests a conflict between them; to the prior alone, weak data. In a hierarchical model
    name the top-level ``priors``; by default every free variable's is scaled. A Potential that depends on data is
    part of the likelihood, unless it is named among the ``priors``.
    """
    density = Density(model)
    draws = posterior.resample(4000, np.random.default_rng(seed))
    terms = {
        name: term.reshape(4000, -1).sum(axis=1) for name, term in density.factors(density.unconstrain(draws)).items()
    }
    groups = {
        "prior": priors or [term.name for term in prior_terms(model)],
        "likelihood": [term.name for term in likelihood_terms(model) if term.name not in priors],
    }
    if not groups["likelihood"]:
        raise ValueError("The model has no likelihood to scale: no observed variable, and no Potential with data.")
    equal = Posterior("", Variables(draws).take(None), dims=posterior.dims, coords=posterior.coords)
    rows: list[dict[str, Any]] = [{"quantity": name} for name in equal.names(*names)]
    for group, members in groups.items():
        total = np.sum([terms[name] for name in members], axis=0)
        level = np.ptp(total) < 1e-9  # a uniform prior is the same at any power
        weights = [] if level else [np.exp(array_stats.power_scale_lw(total, alpha)) for alpha in (1 / _NUDGE, _NUDGE)]
        for row in rows:
            values = equal.points(row["quantity"]).astype(float)
            shares = [(w / w.sum())[None] for w in weights]
            row[group] = 0.0 if level else float(array_stats.power_scale_sense(values, *shares, 1 / _NUDGE, _NUDGE))
    for row in rows:
        driven = "the prior conflicts with the data" if row["likelihood"] >= _SENSITIVE else "the prior dominates"
        row["reading"] = driven if row["prior"] >= _SENSITIVE else "the data decide"
    caption = f"Power-scaling sensitivity; {_SENSITIVE} or more is notable."
    for group, members in groups.items():
        counted = (potential.name for potential in model.potentials if potential.name in members)
        caption += "".join(f" The Potential {name} counts as {group}." for name in counted)
    return Table("power_scaling", caption, rows, {key.capitalize(): key for key in rows[0]})


def prior_predictive(
    model: pm.Model, statistics: Mapping[str, Callable[[Array], Any]] | None = None, seed: int = SEED, draws: int = 2000
) -> Table:
    """Statistics of the data (by default the mean and sd) beside what the prior expected of them.

    A small two-sided p-value is a conflict between prior and data.
    """
    if model.potentials and not model.observed_RVs:
        raise ValueError("Data cannot be simulated from a Potential. Write the likelihood as an observed variable.")
    require_drawable(model, model.free_RVs, seed)
    simulated = Simulator(model.observed_RVs)({}, draws, np.random.default_rng(seed))
    rows = []
    for (variable, data), repeats in zip(observations(model).items(), simulated, strict=True):
        usual: dict[str, Any] = {"mean": np.mean, "sd": np.std} if data.size > 1 else {"value": np.mean}
        for name, statistic in (statistics or usual).items():
            seen, expected = float(statistic(data)), np.array([statistic(repeat) for repeat in repeats])
            tail = (min(np.sum(expected <= seen), np.sum(expected >= seen)) + 1) / (draws + 1)
            lower, upper = np.quantile(expected, [0.025, 0.975])
            rows.append(
                {
                    "statistic": f"{name} of {variable}",
                    "observed": seen,
                    "lower": lower,
                    "upper": upper,
                    "p": min(1, 2 * tail),
                }
            )
    columns: dict[str, Any] = {
        "Statistic": "statistic",
        "Observed": "observed",
        "Prior 2.5%": "lower",
        "Prior 97.5%": "upper",
    }
    caption = "Prior predictive check: a small p means that the prior did not expect data like these."
    return Table("prior_predictive", caption, rows, columns | {"Conflict p": lambda row: p_value(row["p"])})
