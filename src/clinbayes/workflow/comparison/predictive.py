"""The predictive check: the data seen, beside repeats simulated from the fitted model's own observed variables."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from clinbayes.core.arrays import Array, Numeric
from clinbayes.core.posterior import Posterior
from clinbayes.core.settings import Options, Settings
from clinbayes.core.text import p_value
from clinbayes.reports.calls import require_known
from clinbayes.reports.report import Row, Table
from clinbayes.workflow.comparison import discrepancies
from clinbayes.workflow.comparison.censoring import potential_bounds
from clinbayes.workflow.comparison.discrepancies import Statistic
from clinbayes.workflow.comparison.replication import replicate

type Statistics = Mapping[str, Callable[[Array], Numeric]]

# There are fewer repeats of a large data set, to bound time and memory.
_MOST_REPEATS, _FEWEST_REPEATS, _CELLS = 1000, 400, 4_000_000
_REPEATS_FOR_ORDER = 200


@dataclass(frozen=True, eq=False)
class Repeats:
    """One observed variable's data sets, shaped (set, ...), with the one seen first.

    ``groups`` orders the observations by their predictions, if those of the sets themselves would not serve.
    """

    variable: str
    family: str
    sets: Array
    censored: Array | None = None
    labels: Sequence[object] = ()
    groups: Sequence[Array] | None = None

    @property
    def flat(self) -> Array:
        return self.sets.reshape(len(self.sets), -1)

    @property
    def by_prediction(self) -> Sequence[Array]:
        """The observations in groups, from the lowest prediction to the highest."""
        return discrepancies.groups_by_prediction(self.flat) if self.groups is None else self.groups

    def suited(self) -> Iterable[Statistic]:
        """The statistics that suit this kind of variable."""
        if self.censored is None:
            return discrepancies.of_observations(self.flat, self.family, self.by_prediction, self.labels)
        return discrepancies.of_censored(self.flat, self.censored, self.by_prediction)

    def measured(self, statistics: Statistics) -> Iterable[Statistic]:
        """Statistics that each map one data set to a number."""
        return [Statistic(label, np.array([of(each) for each in self.sets])) for label, of in statistics.items()]


def repeats_of(model: Any, posterior: Posterior, new: Collection[str], seed: int) -> list[Repeats]:
    """Simulate each observed variable. The free variables in ``new`` are drawn afresh from their population."""
    from clinbayes.engines.tensor.edit import uncensored
    from clinbayes.engines.tensor.stated import observations
    from clinbayes.engines.tensor.structure import censoring, family

    data = observations(model)
    bounds = {name: limits for name in data if (limits := censoring(model, name))}
    draws = number_of_repeats(sum(map(np.size, data.values())))
    whole = uncensored(model, list(bounds))
    again = replicate(whole, posterior, new=new, draws=draws, seed=seed, names=list(data))
    found = []
    for name, seen in data.items():
        sets = np.concatenate([seen[None], again[name]])
        if name in bounds:
            found.append(_censored(name, sets.reshape(len(sets), -1), bounds[name], seen.shape, seed))
        elif seen.size:
            axis, *_ = model.named_vars_to_dims.get(name) or [None]
            found.append(Repeats(name, family(model[name]), sets, labels=model.coords.get(axis) or ()))
    groups = _groups_for_new_units(whole, posterior, new, list(data), seed)
    return [replace(each, groups=groups.get(each.variable)) for each in found]


def _groups_for_new_units(
    model: Any, posterior: Posterior, new: Collection[str], names: Sequence[str], seed: int
) -> dict[str, list[Array]]:
    """By variable, its observations grouped by what is predicted for new units, if the repeats keep fitted ones.

    A fitted effect is shrunk from its unit's own data. Ordered by such predictions, the highest observations lie above
    them and the lowest below, even if the model is right.
    """
    from clinbayes.engines.tensor.structure import unit_effects

    if (effects := set(unit_effects(model))) <= set(new):
        return {}
    try:
        fresh = replicate(model, posterior, new=effects | set(new), draws=_REPEATS_FOR_ORDER, seed=seed, names=names)
    except (NotImplementedError, ValueError):  # effects that cannot be drawn, such as a spatial field's
        return {name: [] for name in names}
    with np.errstate(all="ignore"):
        return {
            name: discrepancies.groups_by_prediction(sets.reshape(len(sets), -1))
            for name, sets in fresh.items()
            if sets.size
        }


def number_of_repeats(observations: int) -> int:
    """How often to repeat a data set of this size."""
    return int(np.clip(_CELLS // max(1, observations), _FEWEST_REPEATS, _MOST_REPEATS))


def _censored(name: str, sets: Array, bounds: tuple[Array, Array], shape: tuple[int, ...], seed: int) -> Repeats:
    stated_lower, stated_upper = (np.broadcast_to(bound, shape).ravel() for bound in bounds)
    lower, upper = potential_bounds(sets[0], stated_lower, stated_upper, np.random.default_rng([seed, 1]))
    censored = (sets <= lower) | (sets >= upper)
    censored[0] = (sets[0] <= stated_lower) | (sets[0] >= stated_upper)
    return Repeats(name, "Censored", np.clip(sets, lower, upper), censored)


def predictive_check(
    model: Any,
    posterior: Posterior,
    statistics: Statistics | None = None,
    *,
    new: Collection[str] = (),
    name: str = "predictive_check",
    **options: Unpack[Options],
) -> Table:
    """Compare statistics of each observed variable of a PyMC model with those of its `replicate`s.

    A statistic maps one data set to a number. The default ones suit the kind of variable: binary, a category, a
    count, a measurement, or censored.

    Raises
    ------
    ValueError
        If the data cannot be simulated, as when a Potential holds the likelihood.
    """
    require_known(predictive_check, options)
    settings = Settings.of(options)
    if reason := why_not_simulated(model):
        raise ValueError(f"There is no predictive check, because {reason}")
    rows = [
        statistic_row(each.variable, statistic, settings)
        for each in repeats_of(model, posterior, new, settings.seed)
        for statistic in (each.measured(statistics) if statistics else each.suited())
    ]
    return table_of(rows, settings, name)


def why_not_simulated(model: Any) -> str:
    """The end of a sentence on why a model's observed variables do not describe its data, or nothing if they do."""
    from clinbayes.engines.tensor.stated import likelihood_terms, observations
    from clinbayes.engines.tensor.structure import censoring

    if potentials := [term.name for term in likelihood_terms(model) if term in model.potentials]:
        return (
            f"the Potential {potentials[0]!r} holds part of the likelihood, and data cannot be simulated from it. "
            "Write it as an observed variable, such as pm.Censored or pm.CustomDist with `random`."
        )
    if not model.observed_RVs:
        return "the model has no observed variable."
    for name, seen in observations(model).items():
        if (bounds := censoring(model, name)) and seen.size and np.all((seen <= bounds[0]) | (seen >= bounds[1])):
            return f"every value of {name!r} is censored. Put censored and uncensored values in one pm.Censored."
    return ""


def statistic_row(variable: str, statistic: Statistic, settings: Settings, label: str = "") -> Row:
    """A statistic as seen, and in the repeats. A reader sees the variable's ``label``, if it has one."""
    seen, again = statistic.values[0], statistic.values[1:]
    return _row(f"{label or variable}: {statistic.label}", seen, again, settings, statistic.one_sided) | {
        "variable": variable,
        "statistic": statistic.label,
    }


def predictive_table(
    pairs: Mapping[str, tuple[Numeric, Array]], settings: Settings, name: str = "predictive_check"
) -> Table:
    """Each statistic as seen and in replicated data. One that depends on parameters is seen draw by draw."""
    return table_of([_row(label, seen, again, settings) for label, (seen, again) in pairs.items()], settings, name)


def _row(label: str, seen: Numeric, again: Array, settings: Settings, one_sided: bool = False) -> dict[str, Any]:
    lower, upper = np.quantile(again, [0.5 - settings.level / 2, 0.5 + settings.level / 2], method="inverted_cdf")
    as_high, as_low = np.mean(~(again < seen)), np.mean(~(again > seen))  # an undefined statistic is no misfit
    p = as_high if one_sided else min(1.0, 2 * as_high, 2 * as_low)
    observed = np.mean(seen) if np.ndim(seen) else seen
    return {"quantity": label, "observed": observed, "lower": lower, "upper": upper, "p": float(p)}


def table_of(rows: list[Row], settings: Settings, name: str = "predictive_check") -> Table:
    """The table of a predictive check."""
    caption = (
        f"The data seen, and the central {100 * settings.level:g}% of what the fitted model expects in repeats. "
        "A small p marks a feature of the data that the model does not reproduce."
    )
    if any("residual" in row["quantity"] for row in rows):
        caption += " Residuals are in predictive SDs, and their size counts against the model only if it is too large."
    columns: dict[str, Any] = {"Statistic": "quantity", "Observed": "observed", "Lower": "lower", "Upper": "upper"}
    return Table(name, caption, rows, columns | {"p": lambda row: p_value(row["p"])})
